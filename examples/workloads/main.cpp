// Four workloads that run on local memory, on objects in a pool, or on far pages, with the same
// result. Each has a file of its own; docs/workloads.md says what they show.

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <exception>
#include <mutex>
#include <random>
#include <thread>

#include "worker.hpp"

namespace workloads {
namespace {

struct Report {
  Outcome outcome;
  Cost cost;

  void add(const Outcome& part, const Cost& its) {
    outcome.checksum += part.checksum;
    outcome.events.resize(part.events.size());
    for (std::size_t step = 0; step < part.events.size(); ++step) {
      outcome.events[step] += part.events[step];
    }
    cost.setup_seconds = std::max(cost.setup_seconds, its.setup_seconds);
    cost.seconds = std::max(cost.seconds, its.seconds);
    cost.traffic += its.traffic;
  }
};

Report run_workers(const Options& options) {
  std::random_device entropy;
  const std::string folder = "workloads/" + std::to_string(mix(entropy(), entropy()));
  const std::uint32_t workers = options.whole("workers");
  Report report;
  // The first, since the other workers then fail by waiting for that one.
  std::exception_ptr failure;
  std::mutex mutex;

  const auto work = [&](std::uint32_t index) {
    try {
      Worker worker{options, folder, index};
      const Outcome outcome = options.workload->run(worker, options);
      const Cost cost = worker.cost();
      const std::lock_guard lock{mutex};
      report.add(outcome, cost);
    } catch (const std::exception&) {
      const std::lock_guard lock{mutex};
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> others;
    for (std::uint32_t index = 1; index < workers; ++index) others.emplace_back(work, index);
    work(0);
  }

  try {
    if (workers > 1) Exchange::remove_edges(perdure::Pool{options.url}, folder, workers);
  } catch (const perdure::Error&) {
    if (!failure) throw;
  }
  if (failure) std::rethrow_exception(failure);
  return report;
}

void print_report(const Options& options, const Report& report) {
  const Cost& cost = report.cost;
  std::printf("checksum=%016" PRIx64 " seconds=%.4f setup_seconds=%.4f transfers=%" PRIu64
              " bytes=%" PRIu64,
              report.outcome.checksum, cost.seconds, cost.setup_seconds, cost.traffic.transfers,
              cost.traffic.bytes);
  if (options.workload->measure != nullptr) {
    for (const auto& [name, value] : options.workload->measure(options, report.outcome.events)) {
      std::printf(" %s=%.8g", name, value);
    }
  }
  std::puts("");
}

}  // namespace
}  // namespace workloads

int main(int argc, char** argv) {
  try {
    const workloads::Options options = workloads::parse_options({argv + 1, argv + argc});
    if (options.help) {
      workloads::print_usage(options.workload);
    } else {
      workloads::print_report(options, workloads::run_workers(options));
    }
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "perdure-workloads: %s\n", error.what());
    return 2;
  }
}
