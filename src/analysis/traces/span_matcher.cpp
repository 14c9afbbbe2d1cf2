#include "analysis/traces/span_matcher.hpp"

#include <algorithm>
#include <utility>

namespace perdure {
namespace {

ChromeCall with_details_of_end(ChromeCall call, const ChromeCall& end) {
  if (end.states_bytes) {
    call.states_bytes = true;
    call.event.bytes = end.event.bytes;
  }
  if (end.returned != 0) call.returned = end.returned;
  if (end.event.offset >= 0) call.event.offset = end.event.offset;
  if (end.event.file != no_id) call.event.file = end.event.file;
  if (end.event.site != no_id) call.event.site = end.event.site;
  if (end.event.sender >= 0) call.event.sender = end.event.sender;
  return call;
}

}  // namespace

Status SpanMatcher::add(const ChromeCall& call, bool begins) {
  batch_.push_back({call, begins});
  return batch_.size() < batch_size ? Status{} : match_batch();
}

Status SpanMatcher::finish(std::int64_t last_ns) {
  PERDURE_TRY(match_batch());
  for (const auto& [thread, calls] : open_) {
    for (const ChromeCall& call : calls) PERDURE_TRY(emit_until(call, last_ns));
  }
  open_.clear();
  unended_ += std::exchange(open_count_, 0);
  return {};
}

Status SpanMatcher::match_batch() {
  const auto earlier = [](const Mark& a, const Mark& b) {
    return a.call.event.start_ns < b.call.event.start_ns;
  };
  if (!std::is_sorted(batch_.begin(), batch_.end(), earlier)) {
    std::stable_sort(batch_.begin(), batch_.end(), earlier);
  }
  for (const auto& [call, begins] : batch_) {
    const std::pair thread(call.event.process, call.event.thread);
    if (begins) {
      if (++open_count_ > most_open) {
        return make_error(ErrorKind::damaged, "more than {} of its spans are open at once",
                          most_open);
      }
      open_[thread].push_back(call);
      continue;
    }
    const auto found = open_.find(thread);
    if (found == open_.end() || found->second.back().event.start_ns > call.event.start_ns) {
      ++unbegun_;
      continue;
    }
    PERDURE_TRY(emit_until(with_details_of_end(found->second.back(), call), call.event.start_ns));
    --open_count_;
    found->second.pop_back();
    if (found->second.empty()) open_.erase(found);
  }
  batch_.clear();
  return {};
}

Status SpanMatcher::emit_until(ChromeCall call, std::int64_t end_ns) {
  call.event.end_ns = end_ns;
  call.event.busy_ns = end_ns - call.event.start_ns;
  return emit_(call);
}

}  // namespace perdure
