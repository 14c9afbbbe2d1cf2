#pragma once

#include <cstdint>
#include <vector>

#include "storage/format/encoding.hpp"

namespace perdure {

/// How many there are, and then each.
template <class Numbers>
void encode_numbers(Encoder& out, const Numbers& numbers) {
  out.number(numbers.size());
  for (const std::uint64_t number : numbers) out.number(number);
}

inline std::vector<std::uint64_t> decode_numbers(Decoder& in) {
  std::vector<std::uint64_t> numbers(in.count());
  for (std::uint64_t& number : numbers) number = in.number();
  return numbers;
}

}  // namespace perdure
