#include "analysis/traces/lanes.hpp"

namespace perdure {

std::size_t Lanes::place(std::int64_t start_ns, std::int64_t end_ns) {
  for (std::size_t lane = 0; lane + 1 < most; ++lane) {
    if (lane == open_.size()) open_.emplace_back();
    if (nest(open_[lane], {start_ns, end_ns})) return lane;
  }
  return most - 1;
}

bool Lanes::nest(std::vector<Span>& open, Span span) {
  constexpr std::size_t deepest = 250;
  while (!open.empty() && open.back().end_ns <= span.start_ns) open.pop_back();
  if (open.size() == deepest) return false;
  // Of two that start together, the longer is the outer one, whichever came first.
  auto place = open.end();
  for (; place != open.begin() && (place - 1)->end_ns < span.end_ns; --place) {
    if ((place - 1)->start_ns != span.start_ns) return false;
  }
  open.insert(place, span);
  return true;
}

}  // namespace perdure
