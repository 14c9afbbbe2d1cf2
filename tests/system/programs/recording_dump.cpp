// Prints all that read_recording finds, a line each, with tabs between the fields.

#include <cstdio>
#include <string>
#include <vector>

#include "analysis/recording/reader.hpp"

namespace {

using namespace perdure;

class Dump final : public TraceSink {
 public:
  TraceId add_process(const TracedProcess& process) override {
    fmt::print("process\t{}\t{}\t{}\n", process.pid, process.rank, process.command);
    return processes_++;
  }
  void describe(TraceId, const TracedProcess&) override {}
  TraceId operation(Layer layer, Effect effect, std::string_view name) override {
    return keep(fmt::format("{}\t{}\t{}", name_of(layer), name_of(effect), name));
  }
  TraceId file(std::string_view path) override { return keep(path); }
  TraceId site(std::string_view place) override { return keep(place); }
  void rename_file(TraceId, std::string_view) override {}

  Status add(const TraceEvent& event) override {
    fmt::print("event\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", text(event.operation),
               text(event.file), text(event.site), event.process, event.thread, event.start_ns,
               event.end_ns, event.busy_ns, event.calls, event.bytes, event.offset, event.sender);
    return {};
  }
  Status add(const UsageSample& sample) override {
    fmt::print("sample\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n", sample.process, sample.time_ns,
               sample.cpu_ns, sample.runnable_ns, sample.resident_bytes, sample.device_bytes_read,
               sample.device_bytes_written);
    return {};
  }
  void describe(const RunFacts& facts) override {
    fmt::print("run\t{}\t{}\t{}\t{}\n", facts.command, facts.ranks, facts.start_ns, facts.end_ns);
  }
  void warn(std::string_view message) override { fmt::print("warning\t{}\n", message); }

 private:
  TraceId keep(std::string_view name) {
    for (std::size_t id = 0; id < texts_.size(); ++id) {
      if (texts_[id] == name) return static_cast<TraceId>(id);
    }
    texts_.emplace_back(name);
    return static_cast<TraceId>(texts_.size() - 1);
  }
  std::string text(TraceId id) const { return id == no_id ? "" : texts_.at(id); }

  TraceId processes_ = 0;
  std::vector<std::string> texts_;
};

}  // namespace

int main(int argc, char** argv) {
  Dump dump;
  if (argc != 2 || !is_recording(argv[1])) return 3;
  const Status read = read_recording(argv[1], dump);
  if (!read.ok()) fmt::print(stderr, "{}\n", read.error().message);
  return read.ok() ? 0 : 2;
}
