// Faults and scans in a far region of which a quarter is local, beside their bare costs and UMap.

#include <sched.h>

#include <algorithm>
#include <filesystem>

#include "bare_paging.hpp"
#include "base/environment.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cases.hpp"
#include "launcher.hpp"
#include "memory/far/region.hpp"
#include "raw_rates.hpp"
#include "system/child_process.hpp"
#include "system/programs.hpp"
#include "umap_peer.hpp"

namespace perdure::bench {
namespace {

constexpr std::uint64_t large_far_page = 2 * mib;
/// A quarter of it is the least cache of large pages.
constexpr std::uint64_t least_far_size = 4 * far::least_cache_pages * large_far_page;

/// The pool is a process of its own, since a thread of this one would share its page tables.
Result<std::string> address_of_pool(cli::ChildProcess& pool, Duration timeout) {
  const Instant deadline = real_clock().now() + timeout;
  std::string said;
  while (!pool.outcome() && real_clock().now() < deadline && !is_interrupted()) {
    for (const std::string& line : pool.read_lines(std::chrono::milliseconds(100))) {
      const std::size_t start = line.find("pool://");
      if (start != std::string::npos) return line.substr(start, line.find('/', start + 7) - start);
      said = line;
    }
  }
  return make_error(ErrorKind::io, "the pool didn't start: {}", said);
}

void confine_threads(pid_t process, const cpu_set_t& cores) {
  for (const auto& task :
       std::filesystem::directory_iterator(fmt::format("/proc/{}/task", process))) {
    if (const auto thread = whole_number<pid_t>(task.path().filename().string())) {
      ::sched_setaffinity(*thread, sizeof cores, &cores);
    }
  }
}

/// Waking an idle core costs more than all else in a fault, and on one core that hides nothing.
class OnOneCore {
 public:
  explicit OnOneCore(pid_t pool) : pool_(pool) {
    ::sched_getaffinity(0, sizeof before_, &before_);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(::sched_getcpu(), &one);
    for (const pid_t process : {::getpid(), pool_}) confine_threads(process, one);
  }
  OnOneCore(const OnOneCore&) = delete;
  OnOneCore& operator=(const OnOneCore&) = delete;
  ~OnOneCore() {
    (void)without_exceptions([&]() -> Status {
      for (const pid_t process : {::getpid(), pool_}) confine_threads(process, before_);
      return {};
    });
  }

 private:
  pid_t pool_;
  cpu_set_t before_{};
};

class FarTrial {
 public:
  FarTrial(const Plan& plan, std::uint64_t size, std::string pool, pid_t pool_process)
      : plan_(plan),
        size_(size),
        accesses_(plan.quick ? 1000 : 10000),
        pool_(std::move(pool)),
        pool_process_(pool_process) {}

  Status run_round() {
    for (const bool direct : {false, true}) {
      PERDURE_TRY(run_perdure(direct, far::system_page_size()));
      PERDURE_TRY(run_perdure(direct, large_far_page));
    }
    return has_umap() ? run_umap() : Status{};
  }

  const Samples& samples() const { return samples_; }

 private:
  std::string url(bool direct) const { return fmt::format("{}/bench?direct={}", pool_, direct); }

  Status take(const std::string& name, const Result<double>& value) {
    PERDURE_TRY(value);
    samples_.add(name, *value);
    return is_interrupted() ? Status{Error{ErrorKind::io, "interrupted"}} : Status{};
  }

  Status run_perdure(bool direct, std::uint64_t page_size) {
    PERDURE_ASSIGN(const auto region,
                   far::Region::open("bench", size_, {url(direct), {0.25, 0, page_size}}));
    const PagedData data{{reinterpret_cast<std::uint64_t*>(region->data()), size_ / 8},
                         [&] { return region->statistics()->counts.bytes_read; }};
    const std::string way = direct ? "mapped " : "";
    const bool is_large = page_size == large_far_page;
    number_words(data.words);
    // After this the pool has zeroed what the last region left, and nothing is to be written back.
    PERDURE_TRY(scan_rate(data));
    if (!direct) PERDURE_TRY(take("link", loopback_rate(size_)));
    PERDURE_TRY(take(way + (is_large ? "large scan" : "scan"), scan_rate(data)));
    if (is_large) return {};

    // The scan's pages leave in long runs, which flatters eviction, so they are replaced first.
    PERDURE_TRY(time_per_miss(data, size_ / page_size / 2, false));
    PERDURE_TRY(time_faults(data, way, !direct));
    if (direct) return {};
    {
      const OnOneCore confined(pool_process_);
      PERDURE_TRY(time_faults(data, "one core ", true));
    }
    PERDURE_TRY(time_per_miss(data, size_ / page_size / 2, true));
    return take("dirty fault", time_per_miss(data, accesses_, true));
  }

  Status time_faults(const PagedData& data, const std::string& way, bool with_limit) {
    for (int turn = 0; turn < 3; ++turn) {
      PERDURE_TRY(take(way + "fault", time_per_miss(data, accesses_, false)));
      if (!with_limit) continue;
      PERDURE_ASSIGN(const double fault, bare_fault_time(accesses_));
      PERDURE_ASSIGN(const double round_trip, bare_round_trip_time(accesses_));
      samples_.add(way + "bare fault", fault);
      samples_.add(way + "bare round trip", round_trip);
      samples_.add(way + "limit", fault + round_trip);
    }
    return {};
  }

  Status run_umap() {
    const auto with_small_pages = [&](const PagedData& data) -> Result<std::vector<double>> {
      PERDURE_ASSIGN(const double scan, scan_rate(data));
      PERDURE_ASSIGN(const double fault, time_per_miss(data, accesses_, false));
      return std::vector{scan, fault};
    };
    const auto with_large_pages = [&](const PagedData& data) -> Result<std::vector<double>> {
      PERDURE_TRY(scan_rate(data));
      PERDURE_ASSIGN(const double scan, scan_rate(data));
      return std::vector{scan};
    };
    // It reads nothing ahead, so all of a large region would take long, at the same rate.
    PERDURE_ASSIGN(const auto small, measure_umap(plan_, url(false), least_far_size,
                                                  far::system_page_size(), with_small_pages));
    samples_.add("UMap scan", small.at(0));
    samples_.add("UMap fault", small.at(1));
    // UMap 2.1 crashes if its cache has only a few dozen pages.
    if (size_ < gib) return {};
    PERDURE_ASSIGN(const auto large,
                   measure_umap(plan_, url(false), size_, large_far_page, with_large_pages));
    return take("UMap large scan", large.at(0));
  }

  const Plan& plan_;
  const std::uint64_t size_;
  const std::uint64_t accesses_;
  const std::string pool_;
  const pid_t pool_process_;
  Samples samples_;
};

void add_far_rows(const Samples& samples, Section& section) {
  const auto time = [&](const char* group, const char* measure, const char* own,
                        const char* against, const char* reference,
                        std::optional<double> target = {}) {
    section.add({measure, samples[own], against, samples[reference], Ratio::times_longer, target},
                group);
  };
  const auto rate = [&](const char* group, const char* measure, const char* own,
                        const char* against, const char* reference,
                        std::optional<double> target = {}) {
    section.add({measure, samples[own], against, samples[reference], Ratio::times_the_rate, target,
                 Unit::rate},
                group);
  };
  constexpr const char* bare = "bare fault + round trip";
  time("TCP", "Random fault", "fault", bare, "limit", 1.5);
  time("TCP", "Random fault", "fault", "UMap", "UMap fault");
  time("TCP", "Random fault, on one core", "one core fault", bare, "one core limit");
  time("TCP", "Random fault that writes", "dirty fault", bare, "limit");
  rate("TCP", "Scan", "scan", "loopback TCP", "link", 0.7);
  rate("TCP", "Scan", "scan", "UMap", "UMap scan");
  rate("TCP", "Scan of 2 MiB pages", "large scan", "loopback TCP", "link", 0.7);
  rate("TCP", "Scan of 2 MiB pages", "large scan", "UMap", "UMap large scan");
  time("mapped", "Random fault", "mapped fault", "bare fault", "bare fault");
  rate("mapped", "Scan", "mapped scan", "loopback TCP", "link");
  rate("mapped", "Scan of 2 MiB pages", "mapped large scan", "loopback TCP", "link");
  if (!has_umap()) section.notes.emplace_back("UMap is left out: the loader finds no libumap.so.");
}

}  // namespace

Status run_far(const Plan& plan, Section& section) {
  const std::uint64_t size = std::max(round_up(plan.size, 4 * large_far_page), least_far_size);
  section.title = fmt::format("{}, of which a quarter is local", format_size(size));
  const std::optional<std::string> program = cli::find_companion("perdure");
  if (!program) return Error{ErrorKind::not_found, "`perdure` is needed to serve a pool"};
  if (memory_facts().headroom_bytes < 4 * size) {
    section.notes.push_back(fmt::format("Skipped: it needs {} of memory.", format_size(4 * size)));
    return {};
  }
  if (const Result<double> probe = bare_fault_time(1); !probe.ok()) {
    section.notes.push_back(fmt::format("Skipped: {}.", probe.error().message));
    return {};
  }
  const std::string token = fmt::format("{:x}{:x}", random_id(), random_id());
  ::setenv(remote::token_variable, token.c_str(), 1);
  ::unsetenv(far::local_variable);
  std::vector<std::string> environment = environment_with({});
  PERDURE_ASSIGN(cli::ChildProcess pool,
                 cli::ChildProcess::start({*program, "pool", "serve", "--listen", "127.0.0.1:0",
                                           "--size", std::to_string(size + 2 * least_far_size)},
                                          std::move(environment)));
  PERDURE_ASSIGN(std::string address, address_of_pool(pool, plan.timeout));
  FarTrial trial(plan, size, std::move(address), pool.pid());
  for (int round = 0; round < plan.rounds; ++round) PERDURE_TRY(trial.run_round());
  add_far_rows(trial.samples(), section);
  return {};
}

}  // namespace perdure::bench
