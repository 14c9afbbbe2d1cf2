#include "analysis/stagger/demand.hpp"

#include <algorithm>
#include <array>

namespace perdure::stagger {
namespace {

/// A timeline is used if its bytes are this near to the totals'.
constexpr double timeline_tolerance = 0.1;
/// A call that was at least this many times as fast as the device was served by the cache.
constexpr double cached_speed = 2;
/// About how fast the cache serves, in bytes a second.
constexpr double copy_rate = 2e9;
/// Over how many touches reading ahead evens out a job's own time.
constexpr std::size_t read_ahead_touches = 16;
/// A total that goes round its bytes more often keeps them hot, and more rounds tell nothing new.
constexpr std::uint64_t most_rounds = 10'000;

double as_seconds(std::int64_t ns) { return static_cast<double>(ns) * 1e-9; }

double length_of(const RunSummary& run) {
  double length = as_seconds(run.facts.end_ns) - as_seconds(run.facts.start_ns);
  for (const EventTotal& total : run.totals) length = std::max(length, as_seconds(total.last_ns));
  return std::max(length, 1e-6);
}

void even_out(std::vector<Touch>& touches) {
  for (std::size_t first = 0; first < touches.size(); first += read_ahead_touches) {
    const auto some =
        std::span(touches).subspan(first, std::min(read_ahead_touches, touches.size() - first));
    double seconds = 0;
    for (const Touch& touch : some) seconds += touch.then_seconds;
    for (Touch& touch : some) touch.then_seconds = seconds / static_cast<double>(some.size());
  }
}

/// When a run waited for the device. Its processes wait side by side, so in each slice of time the
/// one that waited longest counts.
class Waits {
 public:
  explicit Waits(double run_seconds) : slice_seconds_(run_seconds / slices) {}

  /// Spreads `seconds` evenly over a span of the present process.
  void add(double start, double end, double seconds) {
    const double from = position(start);
    const double to = position(end);
    if (to <= from) return;
    for (auto slice = static_cast<std::size_t>(from); static_cast<double>(slice) < to; ++slice) {
      const auto edge = static_cast<double>(slice);
      present_[slice] += seconds * (std::min(to, edge + 1) - std::max(from, edge)) / (to - from);
    }
  }

  void end_process() {
    for (std::size_t slice = 0; slice < slices; ++slice) {
      longest_[slice] = std::max(longest_[slice], std::min(present_[slice], slice_seconds_));
      before_[slice + 1] = before_[slice] + longest_[slice];
    }
    present_ = {};
  }

  double until(double time) const {
    const double at = position(time);
    const std::size_t slice = std::min(static_cast<std::size_t>(at), slices - 1);
    return before_[slice] + longest_[slice] * (at - static_cast<double>(slice));
  }

 private:
  static constexpr std::size_t slices = 512;

  double position(double time) const {
    return std::clamp(time / slice_seconds_, 0.0, static_cast<double>(slices));
  }

  double slice_seconds_;
  std::array<double, slices> present_{};
  std::array<double, slices> longest_{};
  std::array<double, slices + 1> before_{};
};

/// Takes a run's calls, one process after another.
class DemandBuilder {
 public:
  DemandBuilder(const RunSummary& run, CellMap& cells, double bytes_per_second)
      : run_(run),
        cells_(cells),
        rate_(bytes_per_second),
        length_(length_of(run)),
        waits_(length_) {
    for (const std::string& path : run.files) places_.push_back(cells.place_of(path));
  }

  double moved_bytes() const { return reads_.bytes + writes_.bytes; }

  /// Bytes beyond `end` go round to `event.offset` again. With no offset, they follow the last
  /// ones.
  void add(const TraceEvent& event, std::int64_t end = 0) {
    if (event.file == no_id || event.operation == no_id || places_[event.file].size == 0) return;
    const Operation& operation = run_.operations[event.operation];
    const bool is_sync = operation.layer == Layer::posix && operation.effect == Effect::sync;
    if (!is_sync && (!moves_data(operation) || event.bytes <= 0)) return;

    Traffic& traffic = operation.effect == Effect::read ? reads_ : writes_;
    const double bytes = is_sync ? 0 : static_cast<double>(event.bytes);
    const double wait = wait_in(as_seconds(event.busy_ns), bytes, event.calls);
    traffic.bytes += bytes;
    traffic.wait_seconds += wait;
    waits_.add(as_seconds(event.start_ns), as_seconds(event.end_ns), wait);
    if (!is_sync) touch(event, end, operation.effect == Effect::write);
  }

  void end_process() {
    waits_.end_process();
    positions_.clear();
  }

  Demand finish() {
    // What the bandwidth doesn't explain, such as latency, stays in the job's own time.
    const double waited = waits_.until(length_);
    const double share = waited > 0 ? std::min(1.0, moved_bytes() / rate_ / waited) : 0;
    const auto own_until = [&](double time) { return time - share * waits_.until(time); };

    Demand demand;
    std::ranges::stable_sort(touches_, {}, &TimedTouch::time);
    for (std::size_t index = 0; index < touches_.size(); ++index) {
      const TimedTouch& touch = touches_[index];
      const double next = index + 1 < touches_.size() ? touches_[index + 1].time : length_;
      const double own = std::max(own_until(next) - own_until(touch.time), 0.0);
      demand.touches.push_back({touch.cell, touch.is_write, own});
    }
    demand.lead_seconds = own_until(touches_.empty() ? length_ : touches_.front().time);

    double fetched = 0;
    for (const UsageSample& use : run_.usage) fetched += static_cast<double>(use.device_bytes_read);
    const double fetch_seconds = std::min(fetched, reads_.bytes) / rate_;
    const double hidden_seconds = fetch_seconds - reads_.wait_seconds;
    demand.reads_ahead = hidden_seconds > std::min(own_until(length_), reads_.bytes / rate_) / 2;
    demand.writes_behind = writes_.wait_seconds * cached_speed < writes_.bytes / rate_;
    if (demand.reads_ahead) even_out(demand.touches);
    return demand;
  }

 private:
  struct Traffic {
    double bytes = 0;
    double wait_seconds = 0;
  };

  struct TimedTouch {
    double time = 0;
    CellId cell = 0;
    bool is_write = false;
  };

  /// Of several calls that were fast on the whole, some may still have waited.
  double wait_in(double busy, double bytes, std::int64_t calls) const {
    if (busy * cached_speed >= bytes / rate_) return busy;
    return calls > 1 ? std::max(busy - bytes / copy_rate, 0.0) : 0;
  }

  void touch(const TraceEvent& event, std::int64_t end, bool is_write) {
    const CellMap::Stretch file = places_[event.file];
    std::uint64_t& position = positions_[event.file];
    if (event.offset >= 0) position = static_cast<std::uint64_t>(event.offset);
    if (position >= file.size) position = 0;
    const std::uint64_t first = end > 0 ? position : 0;
    const std::uint64_t last = end > 0 ? std::min<std::uint64_t>(end, file.size) : file.size;

    const auto bytes = static_cast<std::uint64_t>(event.bytes);
    const double start = as_seconds(event.start_ns);
    const double pace = (as_seconds(event.end_ns) - start) / static_cast<double>(bytes);
    for (std::uint64_t done = 0, round = 0; done < bytes && round < most_rounds; ++round) {
      if (position >= last) position = first;
      const std::uint64_t size = std::min(bytes - done, last - position);
      cells_.each_cell({file.start + position, size}, [&](CellId cell, std::uint64_t into) {
        const double time = start + pace * static_cast<double>(done + into);
        touches_.push_back({std::clamp(time, 0.0, length_), cell, is_write});
      });
      done += size;
      position += size;
    }
  }

  const RunSummary& run_;
  CellMap& cells_;
  double rate_;
  double length_;
  Waits waits_;
  Traffic reads_;
  Traffic writes_;
  std::vector<CellMap::Stretch> places_;
  std::unordered_map<TraceId, std::uint64_t> positions_;  ///< The present process's, by file.
  std::vector<TimedTouch> touches_;
};

void add_totals(const RunSummary& run, DemandBuilder& builder) {
  std::vector<EventTotal> totals = run.totals;
  std::ranges::stable_sort(totals, {}, &EventTotal::process);
  for (std::size_t index = 0; index < totals.size(); ++index) {
    const EventTotal& total = totals[index];
    const std::int64_t sharers = total.process == no_id ? run.facts.ranks : 1;
    const bool is_placed = total.extent > 0 && total.bytes > 0;
    builder.add({.start_ns = total.first_ns,
                 .end_ns = total.last_ns,
                 .busy_ns = total.busy_ns / std::max<std::int64_t>(sharers, 1),
                 .calls = total.calls,
                 .bytes = total.bytes,
                 .offset = is_placed ? total.extent - std::min(total.bytes, total.extent) : 0,
                 .operation = total.operation,
                 .file = total.file},
                total.extent);
    if (index + 1 == totals.size() || totals[index + 1].process != total.process) {
      builder.end_process();
    }
  }
}

}  // namespace

Result<Demand> demand_of(const RunSummary& run, const Timeline& timeline, CellMap& cells,
                         double bytes_per_second) {
  DemandBuilder by_totals(run, cells, bytes_per_second);
  add_totals(run, by_totals);
  const double least = by_totals.moved_bytes() * (1 - timeline_tolerance);
  const double most = by_totals.moved_bytes() * (1 + timeline_tolerance);

  DemandBuilder by_calls(run, cells, bytes_per_second);
  double seen = 0;
  for (std::size_t process = 0; process < run.processes.size() && seen <= most; ++process) {
    PERDURE_TRY(timeline(static_cast<TraceId>(process), [&](const TraceEvent& event) {
      by_calls.add(event);
      seen = by_calls.moved_bytes();
      return seen <= most;
    }));
    by_calls.end_process();
  }
  return least <= seen && seen <= most ? by_calls.finish() : by_totals.finish();
}

}  // namespace perdure::stagger
