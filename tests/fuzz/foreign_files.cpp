// Other programs' files, and recordings.

#include <stdexcept>

#include "analysis/recording/process_file.hpp"
#include "analysis/recording/reader.hpp"
#include "analysis/traces/trace.hpp"
#include "input.hpp"
#include "storage/arrays/array_file.hpp"
#include "storage/interchange/veloc_file.hpp"
#include "storage/interchange/veloc_layout.hpp"
#include "targets.hpp"

namespace perdure::fuzz {
namespace {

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

}  // namespace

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

/// The input is a recording's manifest and the file of a host, each as a text.
bool read_recorded_run(std::string_view input) {
  static const Folder folder;
  Decoder in(bytes_of(input));
  folder.put(recording::manifest_name, in.text());
  folder.put("node.host", in.text());
  StrictSink sink;
  return read_recording(folder.path(), sink).ok();
}

/// The input is the expected ranks, and then an aggregated file and its index, each as a text.
bool read_veloc(std::string_view input) {
  static const Folder data;
  static const Folder meta;
  Decoder in(bytes_of(input));
  const ExpectedRanks expected{in.number32(), in.number(1) != 0};
  data.put("run-agg-1.dat", in.text());
  meta.put("run-agg-1.dat", in.text());
  const Result<VelocLayout> layout =
      lay_out_job({data.path(), meta.path()}, {"run", {{1, {}}}}, 1, expected);
  if (!layout.ok()) return false;
  if (decode_veloc_layout(encode(*layout)).bounds != layout->bounds) {
    throw std::logic_error("a layout changes on its way to another rank");
  }
  return true;
}

}  // namespace perdure::fuzz
