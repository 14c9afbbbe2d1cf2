#include "analysis/compare/values.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "storage/fingerprint/elements.hpp"
#include "storage/format/typing.hpp"

namespace perdure::analysis {
namespace {

/// Two of them, as doubles, stay in the first-level cache.
constexpr std::size_t values_in_step = 512;

std::uint64_t stride_of(ElementType type) { return std::max<std::uint64_t>(size_of(type), 1); }

Spread compare_floats(Values a, Values b, const Tolerance& tolerance,
                      std::span<std::uint8_t> flags) {
  const std::size_t floats = floats_in(a.type) * flags.size();
  std::array<double, 2 * values_in_step> buffer_a;
  std::array<double, 2 * values_in_step> buffer_b;
  const auto* x =
      reinterpret_cast<const std::byte*>(as_doubles(a.type, a.bytes, floats, buffer_a.data()));
  const auto* y =
      reinterpret_cast<const std::byte*>(as_doubles(b.type, b.bytes, floats, buffer_b.data()));
  return (is_complex(a.type) ? compare_complex : compare_doubles)(
      x, y, flags.size(), tolerance.atol, tolerance.rtol, flags.data());
}

Spread compare_exactly(Values a, Values b, std::span<std::uint8_t> flags) {
  Spread spread;
  for (std::size_t at = 0; at < flags.size(); ++at) {
    const WideInteger x = integer_at(a.type, a.bytes, at);
    const WideInteger y = integer_at(b.type, b.bytes, at);
    flags[at] = x == y ? 0 : 1;
    spread.differing += flags[at];
    if (x == y || a.type == ElementType::opaque) continue;
    const auto distance = static_cast<double>(std::max(x - y, y - x));
    spread.add({0, distance, distance / static_cast<double>(std::max({x, -x, y, -y}))});
  }
  return spread;
}

}  // namespace

Values Values::from(std::uint64_t index) const { return {type, bytes + index * stride_of(type)}; }

std::string Values::text(std::uint64_t index) const {
  if (floats_in(type) == 0) {
    const WideInteger value = integer_at(type, bytes, index);
    if (type == ElementType::boolean) return value == 0 ? "false" : "true";
    if (type == ElementType::opaque) return fmt::format("{:#04x}", static_cast<int>(value));
    return value < 0 ? std::to_string(static_cast<std::int64_t>(value))
                     : std::to_string(static_cast<std::uint64_t>(value));
  }
  std::array<double, 2> buffer{};
  const double* parts = as_doubles(type, from(index).bytes, floats_in(type), buffer.data());
  const auto spell = [&](double part) {
    const bool is_wide = size_of(type) == sizeof(double) * floats_in(type);
    return is_wide ? fmt::format("{}", part) : fmt::format("{}", static_cast<float>(part));
  };
  if (!is_complex(type)) return spell(parts[0]);
  const std::string imaginary = spell(parts[1]);
  return fmt::format("{}{}{}i", spell(parts[0]), imaginary.starts_with('-') ? "" : "+", imaginary);
}

bool are_comparable(ElementType a, ElementType b) {
  return a == b || (is_integer(a) && is_integer(b)) ||
         (floats_in(a) > 0 && floats_in(a) == floats_in(b));
}

Spread compare_values(Values a, Values b, const Tolerance& tolerance,
                      std::span<std::uint8_t> flags) {
  Spread spread;
  for (std::size_t at = 0; at < flags.size(); at += values_in_step) {
    const auto step = flags.subspan(at, std::min(values_in_step, flags.size() - at));
    const Values x = a.from(at);
    const Values y = b.from(at);
    if (a.type == b.type && std::memcmp(x.bytes, y.bytes, step.size() * stride_of(a.type)) == 0) {
      std::ranges::fill(step, 0);
    } else {
      spread.add(floats_in(a.type) > 0 ? compare_floats(x, y, tolerance, step)
                                       : compare_exactly(x, y, step));
    }
  }
  return spread;
}

}  // namespace perdure::analysis
