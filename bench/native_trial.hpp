#pragma once

#include "native_job.hpp"
#include "trial.hpp"

namespace perdure::bench {

/// An empty store with private staging, on which native jobs run.
class NativeTrial {
 public:
  /// The persistent tier, and the named tier if there is one, lie below `folder`.
  static Result<NativeTrial> create(const Plan& plan, const std::string& folder);

  std::string persistent() const { return tiers_.path() + "/persistent"; }
  std::string flash() const { return tiers_.path() + "/flash"; }

  /// To the job's samples it adds the persistent tier's "stored_bytes" and "files". Warnings go
  /// into the section's notes, once each. Ranks that are nodes get a scratch in memory instead.
  Result<Samples> run(Script script, Section& section, int ranks = 1) const;

 private:
  NativeTrial(const Plan& plan, TemporaryFolder tiers, TemporaryFolder memory)
      : plan_(plan), tiers_(std::move(tiers)), memory_(std::move(memory)) {}

  const Plan& plan_;
  TemporaryFolder tiers_;
  TemporaryFolder memory_;
};

/// Runs one job on a new store in the plan's folder.
Result<Samples> run_on_disk(const Plan& plan, const Script& script, Section& section);

}  // namespace perdure::bench
