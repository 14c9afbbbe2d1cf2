#include "targets.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "analysis/recording/process_file.hpp"
#include "analysis/traces/trace.hpp"
#include "base/descriptor.hpp"
#include "base/settings.hpp"
#include "checkpoint/elastic/messages.hpp"
#include "checkpoint/engine/protocol.hpp"
#include "checkpoint/redundancy/peer_protocol.hpp"
#include "cluster/fabric/replay.hpp"
#include "cluster/redfish/system_request.hpp"
#include "storage/arrays/array_file.hpp"
#include "storage/format/encoding.hpp"
#include "storage/format/envelope.hpp"
#include "storage/format/pack.hpp"
#include "storage/remote/protocol.hpp"

namespace perdure::fuzz {
namespace {

/// The path of a file that holds that until the next call.
std::string file_with(std::string_view input) {
  static const Descriptor file(::memfd_create("input", MFD_CLOEXEC));
  if (::ftruncate(file.get(), 0) != 0 || ::pwrite(file.get(), input.data(), input.size(), 0) < 0) {
    throw std::runtime_error("cannot write the input");
  }
  return fmt::format("/proc/self/fd/{}", file.get());
}

/// The input is an index's sections. It is sealed here, or the hash would turn nearly all away.
bool read_pack(std::string_view input) {
  const Bytes index = seal_envelope(magic::index, bytes_of(input));
  constexpr std::size_t room_for_chunks = 4 * kib;
  Encoder out;
  out.raw(pack_header());
  out.raw(Bytes(room_for_chunks));
  out.raw(index);
  out.fixed64(index.size());
  out.raw(bytes_of(std::string_view("PRDRTAIL")));
  const Bytes pack = std::move(out).bytes();
  const auto read = [&](std::uint64_t offset, MutableBytes into) -> Status {
    if (offset > pack.size() || into.size() > pack.size() - offset) {
      throw std::out_of_range("a read past the pack's end");
    }
    std::copy_n(pack.data() + offset, into.size(), into.data());
    return {};
  };
  return read_pack_index(pack.size(), read, "pack").ok();
}

bool read_settings(std::string_view input) {
  return load_settings({.file = file_with(input), .environment = std::vector<std::string>()}).ok();
}

bool read_messages(std::string_view input) {
  const ByteView bytes = bytes_of(input);
  const auto takes = [&](auto decode) {
    Decoder in(bytes);
    decode(in);
    return remote::check_decoded(in).ok();
  };
  const std::array taken{protocol::decode(bytes).has_value(),
                         peer::decode_request(bytes).has_value(),
                         decode_holdings(bytes).ok(),
                         decode_wishes(bytes).ok(),
                         decode_plan(bytes).ok(),
                         takes(remote::decode_hello),
                         takes(remote::decode_commit),
                         takes(remote::decode_listing)};
  return std::ranges::count(taken, true) > 0;
}

bool read_arrays(std::string_view input) {
  const Result<ArrayFile> file = open_array_file(file_with(input), {});
  if (!file.ok()) return false;
  for (const auto& array : file->arrays) {
    const RegionInfo& info = array->info();
    if (info.size_bytes() == 0 || info.size_bytes() > mib) continue;
    Bytes all(info.size_bytes());
    (void)array->read({Extents(info.shape.size()), info.shape}, all);
  }
  return true;
}

/// Checks that each event names only what it has been told of.
class StrictSink final : public TraceSink {
 public:
  TraceId add_process(const TracedProcess&) override { return processes_++; }
  void describe(TraceId id, const TracedProcess&) override { check(id, processes_); }
  TraceId operation(Layer, Effect, std::string_view) override { return operations_++; }
  TraceId file(std::string_view) override { return files_++; }
  TraceId site(std::string_view) override { return sites_++; }
  void rename_file(TraceId id, std::string_view) override { check(id, files_); }
  Status add(const TraceEvent& event) override {
    check(event.process, processes_);
    check(event.operation, operations_);
    check(event.file, files_);
    check(event.site, sites_);
    return {};
  }
  Status add(const UsageSample& sample) override {
    check(sample.process, processes_);
    return {};
  }
  void describe(const RunFacts&) override {}
  void warn(std::string_view) override {}

 private:
  static void check(TraceId id, TraceId count) {
    if (id < no_id || id >= count) throw std::out_of_range("an id that was never given out");
  }

  TraceId processes_ = 0;
  TraceId operations_ = 0;
  TraceId files_ = 0;
  TraceId sites_ = 0;
};

bool read_traces(std::string_view input) {
  StrictSink sink;
  return read_trace(file_with(input), sink).ok();
}

bool read_recorded_process(std::string_view input) {
  const std::string path = file_with(input);
  const auto header = recording::read_process_header(path);
  StrictSink sink;
  recording::Symbols symbols;
  return header.ok() &&
         recording::read_process(path, *header, sink.add_process({}), symbols, sink).ok();
}

bool read_redfish(std::string_view input) {
  const Result<http::Document> body = http::parse_document(input);
  if (!body.ok() || !body->is_object()) return false;
  fabric::Fields fields(*body);
  Duration patience{0};
  fabric::read_system_request(fields, {}, patience);
  return fields.verdict().ok();
}

bool read_jobs(std::string_view input) { return fabric::parse_trace(input, gib).ok(); }

}  // namespace

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all{
      {"arrays", read_arrays},     {"jobs", read_jobs},       {"messages", read_messages},
      {"pack", read_pack},         {"redfish", read_redfish}, {"recording", read_recorded_process},
      {"settings", read_settings}, {"traces", read_traces}};
  return all;
}

}  // namespace perdure::fuzz
