#include "analysis/traces/trace.hpp"

#include <filesystem>
#include <set>

#include "analysis/traces/chrome_run.hpp"
#include "analysis/traces/darshan_log.hpp"

namespace perdure {
namespace {

struct TraceFile {
  std::unique_ptr<File> file;
  std::uint64_t size = 0;
  std::string head;

  Deflation deflation() const {
    return head.starts_with("\x1f\x8b") ? Deflation::gzip : Deflation::none;
  }
};

Result<TraceFile> open_trace_file(const std::string& path) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (error) return system_failure("read", path, error.value());
  if (!std::filesystem::is_regular_file(status)) {
    return make_error(ErrorKind::invalid_argument, "cannot read {}: it is not a regular file",
                      path);
  }
  TraceFile opened{.head = std::string(DarshanHeader::largest, '\0')};
  PERDURE_ASSIGN(opened.file, real_file_system().open(path));
  PERDURE_ASSIGN(opened.size, opened.file->size());
  PERDURE_ASSIGN(const std::size_t count,
                 opened.file->read_at(0, std::as_writable_bytes(std::span(opened.head))));
  opened.head.resize(count);
  return opened;
}

/// The system's errors name their file already.
Status about_trace(const std::string& path, const Status& status) {
  if (status.ok() || !status.error().path.empty()) return status;
  Error error = status.error().within("cannot read " + path);
  error.path = path;
  return error;
}

Status read_json_file(const TraceFile& trace, std::string_view name, ChromeRun& run) {
  ByteWindow window(*trace.file, {0, trace.size}, trace.deflation());
  PERDURE_ASSIGN(const bool any, window.extend());
  if (has_darshan_magic(window.rest())) {
    return Error{ErrorKind::unsupported,
                 window.rest().starts_with('2')
                     ? "it is from Darshan 2, and this Perdure reads the logs of Darshan 3"
                     : "it is a Darshan log inside a gzip file; gunzip it first"};
  }
  if (any) return run.read(window, name);
  run.miss(name);
  return {};
}

Status read_lone_file(const TraceFile& trace, TraceSink& sink) {
  if (trace.head.empty()) return Error{ErrorKind::damaged, "it is empty"};
  if (has_darshan_magic(trace.head)) {
    PERDURE_ASSIGN(const DarshanHeader header, parse_darshan_header(trace.head));
    return read_darshan_log(*trace.file, header, sink);
  }
  ChromeRun run(sink);
  PERDURE_TRY(read_json_file(trace, "the trace", run));
  return run.finish();
}

Status read_dftracer_folder(const std::string& path, TraceSink& sink) {
  PERDURE_ASSIGN(const auto entries, real_file_system().list(path));
  std::set<std::string> names;
  for (const DirectoryEntry& entry : entries) {
    if (entry.is_directory || entry.name.starts_with('.')) continue;
    if (entry.name.ends_with(".pfw") || entry.name.ends_with(".pfw.gz")) names.insert(entry.name);
  }
  if (names.empty()) {
    return Error{ErrorKind::unsupported,
                 "it is not a recording, and has no DFTracer files (*.pfw, *.pfw.gz); if it holds "
                 "other traces, name one of them"};
  }
  ChromeRun run(sink);
  for (const std::string& name : names) {
    // Both are there if compressing was interrupted, or after `gunzip -k`.
    if (name.ends_with(".gz") && names.contains(name.substr(0, name.size() - 3))) continue;
    const std::string member = std::filesystem::path(path) / name;
    PERDURE_ASSIGN(const TraceFile trace, open_trace_file(member));
    PERDURE_TRY(about_trace(member, read_json_file(trace, name, run)));
  }
  return run.finish();
}

}  // namespace

Status read_trace(const std::string& path, TraceSink& sink) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    return about_trace(path, read_dftracer_folder(path, sink));
  }
  PERDURE_ASSIGN(const TraceFile trace, open_trace_file(path));
  return about_trace(path, read_lone_file(trace, sink));
}

}  // namespace perdure
