// The least that a question about a run costs without an index: one pass of its reader, which only
// adds up time by operation. profile_index.py compares queries with it.

#include <fmt/core.h>

#include <vector>

#include "analysis/events/numbering.hpp"
#include "analysis/recording/reader.hpp"
#include "analysis/traces/trace.hpp"

namespace perdure {
namespace {

class SummingSink final : public TraceSink {
 public:
  TraceId add_process(const TracedProcess& /*process*/) override { return processes_++; }
  void describe(TraceId /*id*/, const TracedProcess& /*process*/) override {}
  TraceId operation(Layer /*layer*/, Effect /*effect*/, std::string_view name) override {
    const TraceId id = operations_.id_of(name);
    busy_ns_.resize(operations_.size());
    return id;
  }
  TraceId file(std::string_view path) override { return names_.id_of(path); }
  TraceId site(std::string_view place) override { return names_.id_of(place); }
  void rename_file(TraceId /*id*/, std::string_view /*path*/) override {}
  Status add(const TraceEvent& event) override {
    busy_ns_[event.operation] += event.busy_ns;
    return {};
  }
  Status add(const UsageSample& /*sample*/) override { return {}; }
  void describe(const RunFacts& /*facts*/) override {}
  void warn(std::string_view message) override { fmt::print(stderr, "{}\n", message); }

  void print() const {
    for (std::size_t i = 0; i < busy_ns_.size(); ++i) {
      fmt::print("{} {}\n", operations_[static_cast<TraceId>(i)], busy_ns_[i]);
    }
  }

 private:
  TraceId processes_ = 0;
  NumberedNames operations_;
  NumberedNames names_;
  std::vector<std::int64_t> busy_ns_;
};

}  // namespace
}  // namespace perdure

int main(int argc, char** argv) {
  using namespace perdure;
  for (const std::string& path : std::vector<std::string>(argv + 1, argv + argc)) {
    SummingSink sink;
    const Status read = is_recording(path) ? read_recording(path, sink) : read_trace(path, sink);
    if (!read.ok()) {
      fmt::print(stderr, "{}\n", read.error().message);
      return 2;
    }
    sink.print();
  }
}
