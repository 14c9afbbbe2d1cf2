#pragma once

#include <cstdint>
#include <string>

#include "base/result.hpp"
#include "libraries.hpp"
#include "plan.hpp"
#include "report.hpp"

namespace perdure::bench {

/// A new folder, which the destructor deletes with all that it holds.
class TemporaryFolder {
 public:
  static Result<TemporaryFolder> create(const std::string& parent);
  TemporaryFolder(TemporaryFolder&& other) noexcept : path_(std::exchange(other.path_, "")) {}
  TemporaryFolder& operator=(TemporaryFolder&&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

struct SpaceUse {
  std::uint64_t bytes = 0;  ///< In whole blocks, with folders.
  std::uint64_t files = 0;
};

SpaceUse space_used_by(const std::string& folder);
Status drop_from_page_cache(const std::string& folder);

/// One job that writes checkpoints, and fresh ones that restart from the last and verify it.
struct Workload {
  std::uint64_t bytes = 0;  ///< Over all ranks.
  int ranks = 1;
  int regions = 1;
  int warm_up = 3;  ///< Enough to fill scratch and start reusing it.
  int steady = 0;
  int restarts = 1;
  int pause_ms = 0;
  bool limits = false;  ///< Measured between Perdure's checkpoints.
  bool cold = false;    ///< Restart with no scratch, and nothing in the page cache.
  bool memory = false;  ///< Sample the memory in use, which spoils the timings.
};

struct Needs {
  std::uint64_t memory = 0;
  std::uint64_t in_memory_folder = 0;
  std::uint64_t in_folder = 0;
};

/// Why this machine can't hold that, or "".
std::string shortage_of(const Plan& plan, const Needs& needs);
std::string shortage_for(const Plan& plan, const Workload& workload, Library library);

/// The samples have the names that veloc_bench.cpp prints, and with `memory` also
/// "staging_bytes", "bytes_beyond_staging" and their sum, "library_bytes".
Result<Samples> run_trial(const Plan& plan, const Workload& workload, Library library);

}  // namespace perdure::bench
