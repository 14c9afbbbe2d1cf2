#pragma once

#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "checkpoint/client/session.hpp"
#include "support/fake_clock.hpp"
#include "support/sandbox.hpp"
#include "support/simulated_file_system.hpp"

namespace perdure {

enum class Staging : std::uint8_t { fits, spills, none };

/// The machines and settings that all of a site's jobs have.
struct Layout {
  std::string name;
  std::uint32_t ranks = 1;
  bool node_per_rank = false;
  Staging staging = Staging::fits;
  bool scratch = false;
  bool persistent = true;
  bool parity = false;     ///< Nodes protect each other, over sockets.
  std::uint32_t keep = 0;  ///< On the lowest tier.
  std::size_t shard_bytes = 10 * kib;
  bool shares_chunks = false;  ///< Parts of the state stay the same from one write to the next.
  SimulatedFileSystem::Traits traits;
  std::size_t one_fault_in = 1;  ///< The share of a sweep that an ordinary test run has time for.

  friend void PrintTo(const Layout& layout, std::ostream* out) { *out << layout.name; }
};

struct Job {
  bool restores = false;
  std::vector<std::uint64_t> versions;
  bool waits = true;  ///< After each checkpoint.
  /// The version whose flush the job doesn't live to start.
  std::optional<std::uint64_t> dies_at;
};

/// One checkpoint that a job began. Its stamp, which its bytes follow from, is its index in the
/// site's history.
struct Written {
  std::uint64_t version = 0;
  Level promised = Level::none;  ///< What the job was told, less what has rightly been lost since.
  bool pinned = false;
};

/// What a job was told.
struct JobReport {
  std::vector<std::string> start_errors;  ///< Of open and restore.
  std::vector<std::string> errors;        ///< Of checkpoint, wait and close.
  std::vector<std::string> log;
  bool found_nothing = false;
  std::optional<std::size_t> restored;   ///< The stamp.
  std::vector<std::thread::id> threads;  ///< By rank.

  /// Errors and log together.
  std::vector<std::string> complaints() const;
};

/// Runs real sessions, one job after another, on simulated disks, and remembers what they were
/// promised. Staging is in the sandbox, which only one site may use at a time.
class Site {
 public:
  static constexpr const char* persistent_path = "/disks/shared/store";
  static constexpr const char* scratch_path = "/disks/local";
  static inline const Series series{"heat"};

  Site(Sandbox& sandbox, Layout layout);

  /// The job stops, without closing, once the file system has halted.
  JobReport run(const Job& job);
  /// Whatever was running has ended. Shared memory and the page cache are as it left them.
  void restart();
  void cut_power(Loss loss, std::uint64_t seed);

  const Layout& layout() const { return layout_; }
  SimulatedFileSystem& files() { return files_; }
  const std::string& memory() const { return sandbox_.memory(); }
  std::vector<Written>& history() { return history_; }
  /// The lowest tier, alone. Unset if there is no store yet.
  std::optional<Store> lowest_tier();
  /// All tiers, as one rank sees them.
  Result<StoreAddress> address(std::uint32_t rank);
  Environment environment() { return {&files_, &clock_}; }

 private:
  Settings settings(std::uint32_t rank) const;
  void clear_memory();
  void run_rank(const Job& job, std::unique_ptr<Group> group, JobReport& report);
  void restore(Session& session, JobReport& report);
  /// Whether every rank was told that it has the checkpoint, if only in staging.
  bool checkpoint(Session& session, std::size_t stamp, JobReport& report);
  /// Collective. Whether that is so on every rank.
  static bool on_all_ranks(Session& session, bool so);

  Sandbox& sandbox_;
  const Layout layout_;
  SimulatedFileSystem files_;
  FakeClock clock_;
  std::vector<Written> history_;
};

}  // namespace perdure
