#pragma once

#include <string>

#include "veloc/originals.hpp"
#include "veloc/protected_regions.hpp"

namespace perdure::drop_in {

/// A checkpoint that the session has begun. Once a step has failed, it can't be committed: the
/// version would lack something that the application meant it to have.
class OpenCheckpoint {
 public:
  OpenCheckpoint(Session& session, std::string name, int version)
      : session_(session), name_(std::move(name)), version_(version) {}

  const std::string& name() const { return name_; }
  int version() const { return version_; }

  Status add(const RegionSet& set, const Selection& selection);
  Result<std::string> route(const std::string& original);

  /// Ends the checkpoint in the session, whether it succeeds or not.
  Result<Taken> commit(Originals& originals);

 private:
  template <class Step>
  auto attempt(Step&& step) -> decltype(step());

  Session& session_;
  std::string name_;
  int version_;
  RoutedFiles files_;
  bool has_failed_ = false;
};

}  // namespace perdure::drop_in
