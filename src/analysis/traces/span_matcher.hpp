#pragma once

#include <functional>
#include <map>
#include <vector>

#include "analysis/events/event.hpp"
#include "base/result.hpp"

namespace perdure {

/// An event whose bytes may still have to be worked out from what the call returned.
struct ChromeCall {
  TraceEvent event;
  bool moves_bytes = false;  ///< It reads or writes, so it returns a count of items.
  bool states_bytes = false;
  std::int64_t returned = 0;
  std::int64_t item_size = 1;
};

/// Pairs the beginnings and ends of spans, which nest within each thread. They may come out of
/// order, within a batch.
class SpanMatcher {
 public:
  static constexpr std::size_t batch_size = 1 << 18;
  static constexpr std::size_t most_open = 1 << 18;

  explicit SpanMatcher(std::function<Status(const ChromeCall&)> emit) : emit_(std::move(emit)) {}

  /// The time of either kind is its `start_ns`. What an end says of the call takes precedence.
  Status add(const ChromeCall& call, bool begins);
  /// Ends the spans that are still open at `last_ns`.
  Status finish(std::int64_t last_ns);

  std::uint64_t unended() const { return unended_; }
  std::uint64_t unbegun() const { return unbegun_; }

 private:
  struct Mark {
    ChromeCall call;
    bool begins = false;
  };

  Status match_batch();
  Status emit_until(ChromeCall call, std::int64_t end_ns);

  std::function<Status(const ChromeCall&)> emit_;
  std::vector<Mark> batch_;
  std::map<std::pair<TraceId, std::int32_t>, std::vector<ChromeCall>> open_;
  std::size_t open_count_ = 0;
  std::uint64_t unended_ = 0;
  std::uint64_t unbegun_ = 0;
};

}  // namespace perdure
