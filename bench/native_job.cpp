#include "native_job.hpp"

#include <perdure/perdure_mpi.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/host.hpp"
#include "competitor.hpp"
#include "kernels/hash.hpp"
#include "native_api.hpp"
#include "storage/format/parity.hpp"

namespace perdure::bench {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Script, bytes, kind, versions, percent_changed, pause_ms, burst,
                                   marks, first_loaded, last_loaded, restore_only, ranks_are_nodes,
                                   lost_nodes, settings)

namespace {

constexpr const char* region = "data";

int ask_mpi(int (*question)(MPI_Comm, int*)) {
  int value = 0;
  question(MPI_COMM_WORLD, &value);
  return value;
}

/// Lines the ranks up. Early ones sleep, since spinning would take a core from a flush.
void meet() {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
    real_clock().sleep(std::chrono::microseconds(200));
  }
}

/// Collective. Prints the slowest rank's value, or what `over_ranks` makes of them.
void report(const char* name, double value, MPI_Op over_ranks = MPI_MAX) {
  meet();
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, over_ranks, MPI_COMM_WORLD);
  if (ask_mpi(MPI_Comm_rank) == 0) fmt::print("result {} {:.9g}\n", name, value);
  std::fflush(stdout);
}

std::uint64_t parity_bytes_in(const std::string& scratch, std::uint64_t version) {
  std::uint64_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(scratch)) {
    const auto write = parse_write(entry.path().parent_path().filename().string());
    if (write && write->version == version && parse_parity_file(entry.path().filename().string())) {
      bytes += entry.file_size();
    }
  }
  return bytes;
}

class NativeJob {
 public:
  explicit NativeJob(Script script)
      : script_(std::move(script)),
        data_(script_.bytes / static_cast<std::uint64_t>(ask_mpi(MPI_Comm_size)), script_.kind,
              ask_mpi(MPI_Comm_rank)) {}

  Status run() {
    if (script_.ranks_are_nodes) become_a_node();
    if (script_.restore_only) {
      for (int version = 1; version <= script_.versions; ++version) {
        PERDURE_TRY(change(version, nullptr));
      }
    } else {
      PERDURE_TRY(write_versions());
    }
    if (script_.ranks_are_nodes) weigh_parity_and_lose_nodes();
    return restore();
  }

 private:
  void become_a_node() {
    const std::string name = fmt::format("node{}", ask_mpi(MPI_Comm_rank));
    script_.settings["failure_domain"] = name;
    script_.settings["scratch"] += '/' + name;
    ::setenv("PERDURE_JOB_ID", fmt::format("{}-{}", scheduler_job_id(), name).c_str(), 1);
  }

  void weigh_parity_and_lose_nodes() {
    const std::string& scratch = script_.settings["scratch"];
    report("parity_bytes", static_cast<double>(parity_bytes_in(scratch, script_.versions)),
           MPI_SUM);
    if (ask_mpi(MPI_Comm_rank) < script_.lost_nodes) std::filesystem::remove_all(scratch);
  }

  Result<Handle> open() {
    perdure_options* options = nullptr;
    PERDURE_TRY(check(perdure_options_create(&options)));
    Status status;
    for (const auto& [key, value] : script_.settings) {
      status.also(check(perdure_options_set(options, key.c_str(), value.c_str())));
    }
    perdure_checkpointer* opened = nullptr;
    if (status.ok()) status = check(perdure_open_mpi("bench", MPI_COMM_WORLD, options, &opened));
    perdure_options_destroy(options);
    PERDURE_TRY(status);
    Handle series(opened, perdure_release);
    const perdure_type type = script_.kind == DataKind::random ? PERDURE_UINT64 : PERDURE_FLOAT64;
    PERDURE_TRY(check(
        perdure_protect_array(opened, region, data_.words().data(), type, data_.words().size())));
    return series;
  }

  Status change(int version, perdure_checkpointer* to_mark) {
    for (const Run& run : data_.changes_of(version, script_.percent_changed)) {
      data_.write(version, run);
      if (to_mark != nullptr) {
        PERDURE_TRY(check(perdure_mark_changed(to_mark, region, run.offset, run.size)));
      }
    }
    return {};
  }

  Status set_load(int version) {
    if (ask_mpi(MPI_Comm_rank) != 0) return {};
    if (version == script_.first_loaded) {
      PERDURE_ASSIGN(const LoadedSettings loaded,
                     load_settings({{script_.settings.begin(), script_.settings.end()}}));
      PERDURE_ASSIGN(competitor_, Competitor::start(loaded.settings));
    }
    if (!competitor_ || version <= script_.last_loaded) return {};
    return std::exchange(competitor_, nullptr)->stop();
  }

  Status write_versions() {
    PERDURE_ASSIGN(Handle series, open());
    if (script_.marks) PERDURE_TRY(check(perdure_expect_marks(series.get(), region)));
    real_clock().sleep(std::chrono::milliseconds(script_.pause_ms));
    double burst_start = 0;
    double blocked = 0;
    for (int version = 1; version <= script_.versions; ++version) {
      PERDURE_TRY(set_load(version));
      double start = MPI_Wtime();
      PERDURE_TRY(change(version, script_.marks ? series.get() : nullptr));
      report("change", MPI_Wtime() - start);
      start = MPI_Wtime();
      if ((version - 1) % script_.burst == 0) burst_start = start;
      PERDURE_TRY(check(perdure_checkpoint(series.get(), version)));
      blocked += MPI_Wtime() - start;
      if (version % script_.burst != 0) continue;
      PERDURE_TRY(check(perdure_wait(series.get(), nullptr)));
      report("completed", MPI_Wtime() - burst_start);
      report("blocked", std::exchange(blocked, 0));
    }
    if (competitor_) PERDURE_TRY(competitor_->stop());
    return check(perdure_close(series.release()));
  }

  /// A clean close has freed staging, so this reads the tiers below it.
  Status restore() {
    const Hash expected = hash_bytes(std::as_bytes(data_.words()));
    std::ranges::fill(data_.words(), 0);
    meet();
    const double start = MPI_Wtime();
    PERDURE_ASSIGN(Handle series, open());
    const double opened = MPI_Wtime();
    std::int64_t restored = 0;
    PERDURE_TRY(check(perdure_restore(series.get(), PERDURE_NEWEST, &restored)));
    const double end = MPI_Wtime();
    if (restored != script_.versions || hash_bytes(std::as_bytes(data_.words())) != expected) {
      return Error{ErrorKind::damaged, "the restore gave other data than the last checkpoint held"};
    }
    report("restore", end - opened);
    report("open_and_restore", end - start);
    return check(perdure_close(series.release()));
  }

  Script script_;
  ApplicationData data_;
  std::unique_ptr<Competitor> competitor_;
};

}  // namespace

std::string to_text(const Script& script) { return nlohmann::json(script).dump(); }

int run_native_job(const std::string& script_file) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  const Status status = without_exceptions([&] {
    return NativeJob(nlohmann::json::parse(std::ifstream(script_file)).get<Script>()).run();
  });
  if (!status.ok()) {
    fmt::print(stderr, "perdure-bench: {}\n", status.error().message);
    MPI_Abort(MPI_COMM_WORLD, 2);
  }
  MPI_Finalize();
  return 0;
}

}  // namespace perdure::bench
