#pragma once

// Floats of every width as doubles, and how far apart two arrays of them are. Pointers to bytes may
// have any alignment.

#include <cfenv>
#include <cstddef>
#include <cstdint>

namespace perdure {

enum class FloatWidth : std::uint8_t { half, brain, single };

/// Exact, but for which NaN a NaN becomes.
void widen_floats(double* to, const std::byte* from, FloatWidth width, std::size_t count);

struct Spread {
  std::uint64_t differing = 0;
  double max_abs = 0;
  double max_rel = 0;

  void add(const Spread& other);
};

/// Sets each flag to 1 unless |a - b| <= atol + rtol * max(|a|, |b|), as doubles evaluate that. NaN
/// agrees with NaN, and an infinity with itself. Otherwise either is infinitely far from anything.
Spread compare_doubles(const std::byte* a, const std::byte* b, std::size_t count, double atol,
                       double rtol, std::uint8_t* flags);

/// The same for pairs of doubles, by their modulus. One with a NaN in it is a NaN.
Spread compare_complex(const std::byte* a, const std::byte* b, std::size_t count, double atol,
                       double rtol, std::uint8_t* flags);

/// Applications turn on traps, or flush denormals to zero, and threads inherit that. While one of
/// these lives, its thread computes by the defaults.
class DefaultFloatModes {
 public:
  DefaultFloatModes();
  DefaultFloatModes(const DefaultFloatModes&) = delete;
  DefaultFloatModes& operator=(const DefaultFloatModes&) = delete;
  ~DefaultFloatModes();

 private:
  std::fenv_t before_{};
};

}  // namespace perdure
