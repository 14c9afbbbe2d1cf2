#include "analysis/traces/chrome_writer.hpp"

#include <fmt/format.h>

#include "analysis/traces/json_text.hpp"
#include "base/bytes.hpp"

namespace perdure {
namespace {

std::string json_string(std::string_view text) {
  std::string quoted;
  append_json_string(quoted, text);
  return quoted;
}

void append_member(std::string& out, std::string_view key, std::int64_t value) {
  out += ",\"";
  out += key;
  out += "\":";
  const fmt::format_int digits(value);
  out.append(digits.data(), digits.size());
}

/// In microseconds, with every digit.
void append_time(std::string& out, std::string_view key, std::int64_t time_ns) {
  append_member(out, key, time_ns / 1000);
  if (time_ns < 0 && time_ns > -1000) out.insert(out.size() - 1, "-");
  if (time_ns % 1000 == 0) return;
  const fmt::format_int digits(1000 + std::abs(time_ns % 1000));
  out += '.';
  out.append(digits.data() + 1, 3);
}

std::string title_of_process(const TracedProcess& process) {
  std::string_view program = process.command;
  program = program.substr(0, program.find(' '));
  program.remove_prefix(program.rfind('/') + 1);
  std::string title =
      process.rank >= 0 ? fmt::format("rank {}", process.rank) : fmt::format("pid {}", process.pid);
  if (!process.host.empty()) title += " on " + process.host;
  if (!program.empty()) title += fmt::format(": {}", program);
  return title;
}

}  // namespace

ChromeWriter::ChromeWriter(const RunFacts& facts, const RunNames& names,
                           std::function<Status(std::string_view)> write)
    : write_(std::move(write)), text_(export_magic) {
  for (const Operation& operation : names.operations) {
    operations_.push_back(fmt::format(R"(,"name":{},"cat":"{}","args":{{"effect":"{}")",
                                      json_string(operation.name), name_of(operation.layer),
                                      name_of(operation.effect)));
  }
  for (const std::string& file : names.files) files_.push_back(",\"file\":" + json_string(file));
  for (const std::string& site : names.sites) sites_.push_back(",\"site\":" + json_string(site));
  text_ += fmt::format(
      R"("ph":"M","ts":0,"args":{{"version":{},"source":{},"command":{},"ranks":{},"wall_ns":{}}}}})",
      export_version, json_string(facts.source), json_string(facts.command), facts.ranks,
      facts.end_ns - facts.start_ns);
}

void ChromeWriter::warn(std::string_view message) {
  text_ += ",\n";
  text_ += fmt::format(R"({{"ph":"M","name":"{}","args":{{"value":{}}}}})", export_warning_name,
                       json_string(message));
}

void ChromeWriter::start_process(const TracedProcess* process) {
  pid_ = ++last_number_;
  of_all_ranks_ = process == nullptr;
  threads_.clear();
  text_ += ",\n";
  text_ += fmt::format(R"({{"ph":"M","pid":{},"name":"process_name","args":{{"name":)", pid_);
  text_ += of_all_ranks_ ? R"("all ranks","ranks":"all"}})"
                         : fmt::format(R"({},"rank":{},"host":{},"pid":{},"command":{}}}}})",
                                       json_string(title_of_process(*process)), process->rank,
                                       json_string(process->host), process->pid,
                                       json_string(process->command));
}

std::int64_t ChromeWriter::track_of(const TraceEvent& event) {
  const bool total = event.use == TraceEvent::Use::totals_only;
  Thread& thread = threads_[{total, event.thread}];
  const std::size_t lane = thread.lanes.place(event.start_ns, event.end_ns);
  while (thread.tracks.size() <= lane) {
    const std::string title = (total ? "totals" : fmt::format("thread {}", event.thread)) +
                              (thread.tracks.empty() ? "" : ", overlapping");
    thread.tracks.push_back(++last_number_);
    text_ += ",\n";
    text_ +=
        fmt::format(R"({{"ph":"M","pid":{},"tid":{},"name":"thread_name","args":{{"name":"{}")",
                    pid_, last_number_, title);
    if (!of_all_ranks_) append_member(text_, "thread", event.thread);
    text_ += "}}";
  }
  return thread.tracks[lane];
}

Status ChromeWriter::add(const TraceEvent& event) {
  const std::int64_t track = track_of(event);
  text_ += ",\n{\"ph\":\"X\"";
  append_member(text_, "pid", pid_);
  append_member(text_, "tid", track);
  append_time(text_, "ts", event.start_ns);
  append_time(text_, "dur", event.end_ns - event.start_ns);
  text_ += operations_.at(static_cast<std::size_t>(event.operation));
  append_arguments(event);
  text_ += "}}";
  return write_if_full();
}

void ChromeWriter::append_arguments(const TraceEvent& event) {
  if (event.file != no_id) text_ += files_.at(static_cast<std::size_t>(event.file));
  if (event.bytes != 0 || event.offset >= 0) append_member(text_, "bytes", event.bytes);
  if (event.offset >= 0) append_member(text_, "offset", event.offset);
  if (event.sender >= 0) append_member(text_, "sender", event.sender);
  if (event.site != no_id) text_ += sites_.at(static_cast<std::size_t>(event.site));
  if (event.calls != 1) append_member(text_, "calls", event.calls);
  if (event.busy_ns != event.end_ns - event.start_ns)
    append_member(text_, "busy_ns", event.busy_ns);
  if (event.use == TraceEvent::Use::totals_only) text_ += R"(,"use":"totals")";
  if (event.use == TraceEvent::Use::timeline_only) text_ += R"(,"use":"timeline")";
  if (of_all_ranks_) text_ += R"(,"ranks":"all")";
}

Status ChromeWriter::add(const UsageSample& sample) {
  text_ += ",\n{\"ph\":\"C\"";
  append_member(text_, "pid", pid_);
  append_time(text_, "ts", sample.time_ns);
  text_ += fmt::format(R"(,"name":"usage","args":{{"cpu_ns":{})", sample.cpu_ns);
  append_member(text_, "runnable_ns", sample.runnable_ns);
  append_member(text_, "resident_bytes", sample.resident_bytes);
  append_member(text_, "device_bytes_read", sample.device_bytes_read);
  append_member(text_, "device_bytes_written", sample.device_bytes_written);
  text_ += "}}";
  return write_if_full();
}

Status ChromeWriter::write_if_full() {
  if (text_.size() < mib) return {};
  PERDURE_TRY(write_(text_));
  text_.clear();
  return {};
}

Status ChromeWriter::finish() {
  text_ += "\n],\"displayTimeUnit\":\"ns\"}\n";
  return write_(text_);
}

}  // namespace perdure
