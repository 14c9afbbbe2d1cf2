#pragma once

#include <cstdint>
#include <vector>

namespace perdure {

/// Spreads a thread's spans over as few tracks as it takes for them to nest on each, since Perfetto
/// drops a span that overlaps another in part.
class Lanes {
 public:
  /// Past this, spans overlap in the last lane.
  static constexpr std::size_t most = 256;

  /// The first lane that has room. Spans must come in the order of their starts.
  std::size_t place(std::int64_t start_ns, std::int64_t end_ns);

 private:
  struct Span {
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
  };

  static bool nest(std::vector<Span>& open, Span span);

  std::vector<std::vector<Span>> open_;  ///< By lane, with the outermost first.
};

}  // namespace perdure
