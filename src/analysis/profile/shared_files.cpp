#include "analysis/profile/shared_files.hpp"

#include <algorithm>

#include "analysis/profile/numbering.hpp"

namespace perdure {
namespace {

// MPI-IO's bytes show again as POSIX's. Streams and devices, which Darshan names "<STDOUT>" and so
// on, are another thing to each job.
constexpr std::string_view data_files = R"(
SELECT path, bytes_read, bytes_written FROM file_totals CROSS JOIN files ON id = file
WHERE layer IN ('posix', 'stdio') AND bytes_read + bytes_written > 0
  AND path NOT GLOB '<*>' AND path NOT GLOB '/proc/*'
  AND (path NOT GLOB '/dev/*' OR path GLOB '/dev/shm/*'))";

struct FileUse {
  TraceId file = no_id;
  std::uint32_t job = 0;
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
};

struct SharedFile {
  std::span<const FileUse> uses;  ///< One for each job.
  std::int64_t bytes_read = 0;
  std::int64_t bytes_written = 0;
};

std::int64_t add_up_to_most(std::int64_t a, std::int64_t b) {
  return a + std::min(b, INT64_MAX - a);
}

/// By file and then job, with one for each pair.
Result<std::vector<FileUse>> collect_uses(std::span<NamedProfile> jobs, NumberedNames& paths) {
  std::vector<FileUse> uses;
  for (std::uint32_t job = 0; job < jobs.size(); ++job) {
    PERDURE_ASSIGN(const Answer files, jobs[job].profile.select(data_files));
    Tally<FileUse> of_job;
    for (const Answer::Row& row : files.rows) {
      FileUse& use = of_job[{paths.id_of(std::get<std::string>(row[0]))}];
      use.bytes_read += std::get<std::int64_t>(row[1]);
      use.bytes_written += std::get<std::int64_t>(row[2]);
    }
    for (const auto& [key, use] : of_job.take()) {
      uses.push_back({key[0], job, use.bytes_read, use.bytes_written});
    }
  }
  std::ranges::stable_sort(uses, {}, &FileUse::file);
  return uses;
}

Answer::Names jobs_with(std::int64_t FileUse::*bytes, const SharedFile& file,
                        std::span<const NamedProfile> jobs) {
  Answer::Names names;
  for (const FileUse& use : file.uses) {
    if (use.*bytes > 0) names.push_back(jobs[use.job].name);
  }
  return names;
}

}  // namespace

Result<Answer> find_shared_files(std::span<NamedProfile> jobs, std::size_t most_rows) {
  NumberedNames paths;
  PERDURE_ASSIGN(const std::vector<FileUse> uses, collect_uses(jobs, paths));
  std::vector<SharedFile> shared;
  for (std::size_t first = 0, end = 0; first < uses.size(); first = end) {
    SharedFile file;
    for (; end < uses.size() && uses[end].file == uses[first].file; ++end) {
      file.bytes_read = add_up_to_most(file.bytes_read, uses[end].bytes_read);
      file.bytes_written = add_up_to_most(file.bytes_written, uses[end].bytes_written);
    }
    file.uses = std::span(uses).subspan(first, end - first);
    if (file.uses.size() > 1) shared.push_back(file);
  }
  std::ranges::sort(shared, [&](const SharedFile& a, const SharedFile& b) {
    if (a.bytes_read != b.bytes_read) return a.bytes_read > b.bytes_read;
    return paths[a.uses[0].file] < paths[b.uses[0].file];
  });

  Answer answer{{"file", "jobs", "bytes_read", "bytes_written", "read_by", "written_by"}};
  answer.has_more = shared.size() > most_rows;
  shared.resize(std::min(shared.size(), most_rows));
  for (const SharedFile& file : shared) {
    answer.rows.push_back({std::string(paths[file.uses[0].file]), std::ssize(file.uses),
                           file.bytes_read, file.bytes_written,
                           jobs_with(&FileUse::bytes_read, file, jobs),
                           jobs_with(&FileUse::bytes_written, file, jobs)});
  }
  return answer;
}

}  // namespace perdure
