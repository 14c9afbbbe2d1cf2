#include "analysis/recording/reader.hpp"

#include <algorithm>
#include <set>
#include <system_error>

#include "analysis/recording/folder.hpp"
#include "analysis/recording/process_file.hpp"
#include "base/file_system.hpp"
#include "base/units.hpp"

namespace perdure {
namespace recording {
namespace {

/// Gathers like troubles, so that a thousand ranks give one warning.
class Troubles {
 public:
  void note(std::string trouble, std::string subject) {
    ++subjects_.try_emplace(std::move(trouble), std::move(subject), 0).first->second.second;
  }

  bool empty() const { return subjects_.empty(); }

  void report(TraceSink& sink) const {
    for (const auto& [trouble, subjects] : subjects_) {
      const auto& [first, count] = subjects;
      const std::string others = count == 1 ? "" : fmt::format(" and {} more", count - 1);
      sink.warn(fmt::format("{}{}: {}", first, others, trouble));
    }
  }

 private:
  std::map<std::string, std::pair<std::string, std::size_t>> subjects_;
};

struct ProcessFile {
  std::int64_t start_ns = 0;
  std::string name;
  std::int32_t mpi_ranks = 0;
};

std::string command_of(const ProcessHeader& header) {
  std::string arguments(header.arguments.begin(), header.arguments.end());
  arguments.erase(arguments.find_last_not_of('\0') + 1);
  return describe_command(arguments + '\0');
}

std::uint64_t unrecorded_processes(const std::string& path) {
  const auto file = real_file_system().open(path);
  HostHeader header{.signature = {}};
  if (file.ok()) (void)(*file)->read_at(0, std::as_writable_bytes(std::span(&header, 1)));
  const bool is_good = check_signature(header.signature, host_signature, path).ok();
  return is_good ? header.unrecorded_processes : 0;
}

class RunReader {
 public:
  RunReader(const std::string& folder, TraceSink& sink) : folder_(folder), sink_(sink) {}

  Status read() {
    const Result<RunHeader> manifest = read_manifest(folder_);
    if (manifest.ok()) {
      facts_.command = text_in(manifest->command);
      facts_.start_ns = std::max<std::int64_t>(manifest->start_ns, 0);
      limit_ = "the limit of " + format_size(manifest->limit_bytes);
    } else if (manifest.is(ErrorKind::unsupported) || !is_recording(folder_)) {
      return manifest.error();
    } else {
      sink_.warn(manifest.error().message + "; the run's command is unknown");
    }
    PERDURE_ASSIGN(const std::vector<ProcessFile> files, survey(manifest.ok()));
    if (!files.empty() && (facts_.start_ns == 0 || files.front().start_ns < facts_.start_ns)) {
      facts_.start_ns = files.front().start_ns;
    }
    facts_.end_ns = facts_.start_ns;
    const bool has_mpi = std::ranges::any_of(files, &ProcessFile::mpi_ranks);
    for (const ProcessFile& file : files) PERDURE_TRY(add_process(file.name, has_mpi));
    if (files.empty() && troubles_.empty()) {
      sink_.warn(
          "no process was recorded; a program that is static, or is set to run as another user, "
          "can't be");
    }
    facts_.ranks = std::max(facts_.ranks, std::ssize(ranks_));
    if (facts_.ranks > std::ssize(ranks_)) {
      sink_.warn(
          fmt::format("only {} of {} ranks were recorded; to reach every host, put `perdure "
                      "profile record` after the launcher, with a folder that all hosts share",
                      ranks_.size(), facts_.ranks));
    }
    troubles_.report(sink_);
    sink_.describe(facts_);
    return {};
  }

 private:
  /// The readable files of processes, in the order in which those started. They are written in the
  /// manifest's version, so beside a good one, any other version is damage.
  Result<std::vector<ProcessFile>> survey(bool has_manifest) {
    PERDURE_ASSIGN(const auto entries, real_file_system().list(folder_));
    std::vector<ProcessFile> files;
    std::uint64_t unrecorded = 0;
    for (const DirectoryEntry& entry : entries) {
      const std::string path = folder_ + '/' + entry.name;
      if (entry.name.ends_with(host_suffix)) unrecorded += unrecorded_processes(path);
      if (!entry.name.ends_with(process_suffix)) continue;
      const Result<ProcessHeader> header = read_process_header(path);
      if (header.ok()) {
        files.push_back({header->start_ns, entry.name, header->mpi_ranks});
      } else if (header.is(ErrorKind::damaged) ||
                 (has_manifest && header.is(ErrorKind::unsupported))) {
        troubles_.note("cut off or damaged at the start, and left out", entry.name);
      } else {
        return header.error();
      }
    }
    if (unrecorded > 0) {
      sink_.warn(
          fmt::format("processes that started after {} was reached, or with the disk full, "
                      "are left out: {} in all",
                      limit_, unrecorded));
    }
    std::sort(files.begin(), files.end(), [](const ProcessFile& a, const ProcessFile& b) {
      return std::tie(a.start_ns, a.name) < std::tie(b.start_ns, b.name);
    });
    return files;
  }

  Status add_process(const std::string& name, bool has_mpi) {
    const std::string path = folder_ + '/' + name;
    PERDURE_ASSIGN(const ProcessHeader header, read_process_header(path));
    TracedProcess process{std::string(text_in(header.host)), header.pid, -1, command_of(header)};
    // The daemon serves all ranks, and idles on for a while after the run.
    const std::string program = process.command.substr(0, process.command.find(' '));
    const bool is_daemon = program == "perdured";
    // A rank's children inherit its variables, so those count only where MPI has said nothing.
    if (!is_daemon) process.rank = has_mpi ? header.mpi_rank : header.launcher_rank;
    if (process.rank >= 0) ranks_.insert(process.rank);
    facts_.ranks = std::max<std::int64_t>(facts_.ranks, header.mpi_ranks);

    PERDURE_ASSIGN(const ProcessRead read,
                   read_process(path, header, sink_.add_process(process), symbols_, sink_));
    facts_.end_ns = std::max(facts_.end_ns, is_daemon ? read.last_span_ns : read.last_ns);
    if (read.is_cut_off) troubles_.note("cut off, so the last events are missing", name);
    if (read.is_damaged) troubles_.note("damaged, so some events are missing", name);
    const std::string who = fmt::format("process {} ({})", header.pid, program);
    if (header.has_exited == 0 && !is_daemon) {
      troubles_.note("killed or still running, so recorded up to the last call that ended", who);
    }
    if (header.lack == over_limit) {
      troubles_.note(fmt::format("{} was reached, so later calls are only counted, with no file or "
                                 "phase; record with a higher --max-size",
                                 limit_),
                     who);
    } else if (header.lack != 0) {
      troubles_.note(fmt::format("the recording couldn't grow ({}), so some calls are only counted",
                                 std::generic_category().message(header.lack)),
                     who);
    }
    return {};
  }

  const std::string& folder_;
  TraceSink& sink_;
  RunFacts facts_{.source = "perdure"};
  std::string limit_ = "the limit";
  std::set<std::int32_t> ranks_;
  Symbols symbols_;
  Troubles troubles_;
};

}  // namespace
}  // namespace recording

bool is_recording(const std::string& path) {
  const Result<recording::RunHeader> manifest = recording::read_manifest(path);
  if (manifest.ok() || manifest.is(ErrorKind::unsupported)) return true;
  const auto entries = real_file_system().list(path);
  return entries.ok() && std::ranges::any_of(*entries, [&](const DirectoryEntry& entry) {
           return entry.name.ends_with(recording::process_suffix) &&
                  recording::read_process_header(path + '/' + entry.name).ok();
         });
}

Status read_recording(const std::string& path, TraceSink& sink) {
  return recording::RunReader(path, sink).read();
}

}  // namespace perdure
