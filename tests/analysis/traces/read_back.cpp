#include "read_back.hpp"

#include <isa-l/igzip_lib.h>
#include <sys/mman.h>

#include <algorithm>

#include "analysis/traces/trace.hpp"
#include "base/descriptor.hpp"

namespace perdure {
namespace {

TraceId place_among(std::vector<std::string>& names, std::string_view name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.emplace_back(name);
  return static_cast<TraceId>(std::find(names.begin(), names.end(), name) - names.begin());
}

}  // namespace

TraceId ReadBack::add_process(const TracedProcess& process) {
  processes.push_back(process);
  return static_cast<TraceId>(processes.size() - 1);
}

void ReadBack::describe(TraceId id, const TracedProcess& process) { processes.at(id) = process; }

TraceId ReadBack::operation(Layer layer, Effect effect, std::string_view name) {
  operations.push_back({layer, effect, std::string(name)});
  return static_cast<TraceId>(operations.size() - 1);
}

TraceId ReadBack::file(std::string_view path) { return place_among(files, path); }
TraceId ReadBack::site(std::string_view place) { return place_among(sites, place); }
void ReadBack::rename_file(TraceId id, std::string_view path) { files.at(id) = path; }

Status ReadBack::add(const TraceEvent& event) {
  events.push_back(event);
  return {};
}

Status ReadBack::add(const UsageSample& sample) {
  samples.push_back(sample);
  return {};
}

std::vector<std::string> ReadBack::event_lines() const {
  std::vector<std::string> lines;
  for (const TraceEvent& event : events) {
    const Operation& it = operations.at(event.operation);
    std::string line =
        fmt::format("{}/{} {} {}..{}", name_of(it.layer), name_of(it.effect), it.name,
                    event.start_ns - facts.start_ns, event.end_ns - facts.start_ns);
    if (event.file != no_id) line += " " + files.at(event.file);
    if (event.bytes != 0) line += fmt::format(" {}", event.bytes);
    if (event.offset >= 0) line += fmt::format("@{}", event.offset);
    if (event.site != no_id) line += " at " + sites.at(event.site);
    if (event.sender >= 0) line += fmt::format(" from {}", event.sender);
    if (event.calls != 1) line += fmt::format(" x{}", event.calls);
    if (event.busy_ns != event.end_ns - event.start_ns) {
      line += fmt::format(" busy {}", event.busy_ns);
    }
    if (event.process != 0) line += fmt::format(" p{}", event.process);
    if (event.thread != 0) line += fmt::format(" t{}", event.thread);
    if (event.use == TraceEvent::Use::totals_only) line += " totals";
    if (event.use == TraceEvent::Use::timeline_only) line += " timeline";
    lines.push_back(line);
  }
  return lines;
}

std::vector<std::string> ReadBack::process_lines() const {
  std::vector<std::string> lines;
  for (const TracedProcess& it : processes) {
    lines.push_back(fmt::format("rank {} pid {} on {}: {}", it.rank, it.pid, it.host, it.command));
  }
  return lines;
}

ReadBack read_path(const std::string& path) {
  ReadBack read;
  if (const Status status = read_trace(path, read); !status.ok()) {
    read.error = status.error().message;
  }
  return read;
}

ReadBack read_bytes(std::string_view bytes) {
  // In memory, since some tests read thousands.
  const Descriptor file(::memfd_create("trace", 0));
  if (::write(file.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) std::abort();
  return read_path(fmt::format("/proc/self/fd/{}", file.get()));
}

std::string deflated(std::string_view bytes, Deflation deflation) {
  std::vector<std::uint8_t> in(bytes.begin(), bytes.end());
  std::vector<std::uint8_t> out(bytes.size() + bytes.size() / 8 + 1024);
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->gzip_flag = deflation == Deflation::gzip ? IGZIP_GZIP : IGZIP_ZLIB;
  stream->end_of_stream = 1;
  stream->next_in = in.data();
  stream->avail_in = static_cast<std::uint32_t>(in.size());
  stream->next_out = out.data();
  stream->avail_out = static_cast<std::uint32_t>(out.size());
  if (isal_deflate_stateless(stream.get()) != COMP_OK) return {};
  return {out.begin(), out.begin() + stream->total_out};
}

}  // namespace perdure
