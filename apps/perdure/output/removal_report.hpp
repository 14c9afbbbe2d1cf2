#pragma once

#include <string>
#include <vector>

#include "output/json.hpp"
#include "storage/store/removal.hpp"
#include "store_arguments.hpp"

namespace perdure::cli {

/// "it is pinned", with what to do about it.
std::string explain(const OpenedStore& opened, const Series& series, const WriteId& write,
                    Protection why);

/// What `prune` and `rm` deleted and kept, printed as they go or as JSON at the end.
class RemovalReport {
 public:
  RemovalReport(const OpenedStore& opened, const Arguments& arguments)
      : opened_(opened),
        as_json_(arguments.has(json_flag)),
        dry_run_(arguments.has(dry_run_flag)) {}

  /// `removed` is the part of the plan that was carried out: all of it, in a dry run.
  void add(const RemovalPlan& plan, const Deleted& removed);
  /// `reason` is a word for programs, and `explanation` a clause for people.
  void add_kept(const Series& series, const WriteId& write, std::string_view reason,
                std::string_view explanation);
  void finish() const;

 private:
  const OpenedStore& opened_;
  bool as_json_;
  bool dry_run_;
  Json::Array removed_;
  Json::Array removed_prints_;
  Json::Array kept_;
  std::uint64_t freed_bytes_ = 0;
};

}  // namespace perdure::cli
