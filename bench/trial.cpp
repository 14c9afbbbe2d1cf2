#include "trial.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/descriptor.hpp"
#include "base/file_system.hpp"
#include "base/host.hpp"
#include "base/units.hpp"
#include "launcher.hpp"
#include "memory_use.hpp"

namespace perdure::bench {
namespace {

namespace fs = std::filesystem;

constexpr int scratch_versions = 2;
/// VeloC's back end sometimes loses a race with a signal while it starts.
constexpr int peer_launches = 3;

class Trial {
 public:
  Trial(const Plan& plan, const Workload& workload, Library library, std::string disk,
        std::string scratch)
      : plan_(plan),
        workload_(workload),
        library_(library),
        disk_(std::move(disk)),
        scratch_(std::move(scratch)) {}

  Result<Samples> run() {
    PERDURE_TRY(write_settings());
    PERDURE_TRY(write_checkpoints());
    // Neither reuse nor compression may flatter a measurement of full writes.
    const std::uint64_t written = workload_.bytes * (workload_.warm_up + workload_.steady);
    samples_.add("stored_every_byte",
                 space_used_by(disk_ + "/persistent").bytes >= written ? 1 : 0);
    Job restarting = job();
    restarting.variables["BENCH_RESTART"] = "1";
    for (int restart = 0; restart < workload_.restarts; ++restart) {
      if (workload_.cold) PERDURE_TRY(cool_down());
      PERDURE_TRY(run_job(restarting));
    }
    return samples_;
  }

 private:
  std::string settings_file() const { return disk_ + "/bench.cfg"; }

  Status write_settings() const {
    for (const char* name : {"persistent", "meta", "logs"})
      fs::create_directory(disk_ + '/' + name);
    std::ofstream file(settings_file());
    file << "mode = async\nscratch = " << scratch_ << "\nscratch_versions = " << scratch_versions
         << "\npersistent = " << disk_ << "/persistent\n";
    if (library_ != Library::perdure) file << "log_prefix = " << disk_ << "/logs\n";
    if (library_ == Library::veloc_with_checksums) {
      file << "chksum = true\nmeta = " << disk_ << "/meta\n";
    }
    return file.flush() ? Status{} : system_failure("write", settings_file(), errno);
  }

  Job job() const {
    const bool limits = workload_.limits && library_ == Library::perdure;
    return {.program = "perdure-bench-veloc",
            .arguments = {settings_file(), "folder=" + disk_,
                          fmt::format("bytes={}", workload_.bytes / workload_.ranks),
                          fmt::format("regions={}", workload_.regions),
                          fmt::format("checkpoints={}", workload_.warm_up + workload_.steady),
                          fmt::format("warm_up={}", workload_.warm_up),
                          fmt::format("pause_ms={}", workload_.pause_ms),
                          fmt::format("limits={}", limits ? 1 : 0)},
            .ranks = workload_.ranks,
            .variables = variables_for(plan_, library_),
            .sign_of_life = library_ == Library::perdure ? "" : "library "};
  }

  Status write_checkpoints() {
    Job writing = job();
    if (!workload_.memory) return run_job(writing);

    MemoryUse peak;
    writing.while_running = [&] {
      const MemoryUse now = measure_memory(scratch_);
      peak = {std::max(peak.process_bytes, now.process_bytes),
              std::max(peak.staging_bytes, now.staging_bytes)};
    };
    PERDURE_TRY(run_job(writing));
    const double own = samples_["application_bytes"].at(0);
    const auto staging = static_cast<double>(peak.staging_bytes);
    const double beyond = std::max(0.0, static_cast<double>(peak.process_bytes) - own);
    samples_.add("staging_bytes", staging);
    samples_.add("bytes_beyond_staging", beyond);
    samples_.add("library_bytes", staging + beyond);
    return {};
  }

  Status run_job(const Job& job) {
    Result<std::vector<std::string>> output = Error{ErrorKind::busy};
    for (int tries = 0; tries < peer_launches && output.is(ErrorKind::busy); ++tries) {
      if (library_ != Library::perdure) PERDURE_TRY(check_peer_is_idle());
      output = launch(plan_, job);
    }
    PERDURE_TRY(output);
    for (const std::string& line : *output) {
      std::istringstream words(line);
      std::string kind;
      std::string name;
      words >> kind >> std::ws;
      if (kind == "result") {
        samples_.add_result(line);
      } else if (kind == "library" && std::getline(words, name)) {
        PERDURE_TRY(check_loaded_library(plan_, library_, name));
      } else if (kind == "perdure:") {
        // A warning may mean that something else was measured, such as a thread for the daemon.
        fmt::print(stderr, "{}\n", line);
      }
    }
    return {};
  }

  Status cool_down() const {
    fs::remove_all(scratch_);
    fs::create_directory(scratch_);
    return drop_from_page_cache(disk_);
  }

  const Plan& plan_;
  const Workload& workload_;
  Library library_;
  std::string disk_;
  std::string scratch_;
  Samples samples_;
};

std::uint64_t free_bytes(const std::string& folder) {
  return real_file_system().volume(folder).value_or({}).free_bytes;
}

}  // namespace

Result<TemporaryFolder> TemporaryFolder::create(const std::string& parent) {
  std::string path = parent + "/perdure-bench-XXXXXX";
  if (::mkdtemp(path.data()) == nullptr) return system_failure("create a folder in", parent, errno);
  return TemporaryFolder(std::move(path));
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

SpaceUse space_used_by(const std::string& folder) {
  SpaceUse use;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    struct stat status {};
    if (::lstat(entry.path().c_str(), &status) != 0) continue;
    // A file system may compress, or be late in counting blocks.
    use.bytes +=
        static_cast<std::uint64_t>(std::max<off_t>(status.st_blocks * 512, status.st_size));
    use.files += S_ISREG(status.st_mode) ? 1 : 0;
  }
  return use;
}

Status drop_from_page_cache(const std::string& folder) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    const Descriptor file(::open(entry.path().c_str(), O_RDONLY | O_CLOEXEC));
    // Only clean pages can be dropped.
    if (::fsync(file.get()) != 0) return system_failure("sync", entry.path().string(), errno);
    ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  }
  return {};
}

std::string shortage_for(const Plan& plan, const Workload& workload, Library library) {
  const MemoryFacts facts = memory_facts();
  const bool ours = library == Library::perdure;
  const bool limits = ours && workload.limits;
  const auto checkpoints = static_cast<std::uint64_t>(workload.warm_up) + workload.steady;

  // Perdure streams what its staging can't hold. VeloC writes a version before it drops one.
  std::uint64_t scratch =
      workload.bytes * std::min<std::uint64_t>(checkpoints, scratch_versions + 1);
  if (ours) scratch = std::min(scratch, facts.limit_bytes / 4);
  const std::uint64_t window = limits ? std::min(workload.bytes, gib * workload.ranks) : 0;
  const std::uint64_t files = checkpoints + (limits ? workload.steady : 0);

  return shortage_of(plan, {workload.bytes + window + scratch, scratch, workload.bytes * files});
}

std::string shortage_of(const Plan& plan, const Needs& needs) {
  const std::string& in_memory = plan.memory_folder;
  for (const auto& [what, needed, there] :
       {std::tuple{std::string("memory"), needs.memory, memory_facts().headroom_bytes},
        std::tuple{"room in " + in_memory, needs.in_memory_folder, free_bytes(in_memory)},
        std::tuple{"room in " + plan.folder, needs.in_folder, free_bytes(plan.folder)}}) {
    if (needed > there - there / 10) {
      return fmt::format("it needs {} of {}, and {} is free", format_size(needed), what,
                         format_size(there));
    }
  }
  return "";
}

Result<Samples> run_trial(const Plan& plan, const Workload& workload, Library library) {
  PERDURE_ASSIGN(const auto disk, TemporaryFolder::create(plan.folder));
  PERDURE_ASSIGN(const auto memory, TemporaryFolder::create(plan.memory_folder));
  const std::string scratch = memory.path() + "/scratch";
  fs::create_directory(scratch);
  return Trial(plan, workload, library, disk.path(), scratch).run();
}

}  // namespace perdure::bench
