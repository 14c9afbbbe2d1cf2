#include "storage/fingerprint/grid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/floats.hpp"

namespace perdure {
namespace {

/// Residues tell steps of up to this many bins. A larger one shows only as a hash that fails.
constexpr int widest_step = 7;
/// Both such a width and its inverse are normal numbers.
constexpr double least_width = 0x1p-1022;
constexpr double most_width = 0x1p1000;

/// A relative bin is up to this many times narrower than the tolerance at the start of a binade,
/// and twice that at its end. So steps of 2 agree, and steps of 8 differ.
constexpr double bins_in_tolerance = 3.05;
constexpr double most_rtol = 0.125;
/// Narrower bins would have numbers of more than 60 bits.
constexpr double least_units = 16;
/// Adding it to a finite value gives a finite one.
constexpr double most_shift = 0x1p960;
/// Far more than the rounding in the bounds below.
constexpr double margin = 1 + 0x1p-30;

Grid absolute_grid(double atol) {
  if (atol < 8 * least_width) return {};
  double width = std::min(std::ldexp(1.0, std::ilogb(atol) - 2), most_width);
  if (widest_step * width <= atol && width < most_width) width *= 2;
  return {Grid::Kind::absolute, width};
}

/// For two values that are `step` bins apart.
bool step_agrees(const Grid& grid, int step, const Tolerance& tolerance, bool is_complex) {
  const double modulus = is_complex ? std::numbers::sqrt2 * margin : 1;
  if (grid.kind == Grid::Kind::absolute) return (step + 1) * grid.width * modulus <= tolerance.atol;
  // They are less than this fraction of max(|a|, |b|) + shift apart.
  const double fraction = ((step + 1) * grid.width + 4) * 0x1p-52 * modulus * margin;
  return fraction <= tolerance.rtol && fraction * grid.shift <= tolerance.atol;
}

bool step_differs(const Grid& grid, int step, const Tolerance& tolerance, bool is_complex) {
  if (tolerance.is_zero()) return true;
  if (grid.kind == Grid::Kind::absolute) {
    return tolerance.rtol == 0 && (step - 1) * grid.width > tolerance.atol;
  }
  // They are more than this fraction of min(|a|, |b|) + shift apart. One part of a complex number
  // may be far smaller than the modulus that rtol is of.
  const double fraction = ((step - 1) * grid.width - 8) * 0x1p-53;
  const double of_larger = fraction / (1 + fraction) / margin;
  return of_larger > tolerance.rtol && of_larger * grid.shift >= tolerance.atol &&
         (!is_complex || tolerance.rtol == 0);
}

}  // namespace

Grid Grid::fitting(const Tolerance& tolerance) {
  const DefaultFloatModes modes;
  const double rtol = std::min(tolerance.rtol, most_rtol);
  const double units = std::floor(rtol / bins_in_tolerance * 0x1p52);
  if (units < least_units) return absolute_grid(tolerance.atol);
  const double shift = tolerance.atol / rtol;
  if (shift > most_shift) return absolute_grid(tolerance.atol);
  // A shift that is any smaller would make the bounds round as denormals do.
  return {Kind::relative, units, shift < 0x1p-900 ? 0 : shift};
}

Proofs Grid::proofs(const Tolerance& tolerance, bool is_complex) const {
  if (kind == Kind::exact) return {.agree_up_to = 0};
  const DefaultFloatModes modes;
  Proofs found;
  for (int step = 0; step <= widest_step + 1; ++step) {
    if (step_agrees(*this, step, tolerance, is_complex)) found.agree_up_to = step;
    if (step > 0 && step_differs(*this, step, tolerance, is_complex)) {
      found.differ_from = std::min(found.differ_from, step);
    }
  }
  return found;
}

void encode(Encoder& out, const Grid& grid) {
  out.number(static_cast<std::uint64_t>(grid.kind));
  out.fixed64(std::bit_cast<std::uint64_t>(grid.width));
  out.fixed64(std::bit_cast<std::uint64_t>(grid.shift));
}

Grid decode_grid(Decoder& in) {
  const DefaultFloatModes modes;
  Grid grid;
  grid.kind = static_cast<Grid::Kind>(in.number(static_cast<std::uint64_t>(Grid::Kind::relative)));
  grid.width = std::bit_cast<double>(in.fixed64());
  grid.shift = std::bit_cast<double>(in.fixed64());
  if (grid.kind == Grid::Kind::absolute) {
    in.require(grid.width >= least_width && grid.width <= most_width &&
               grid.width == std::ldexp(1.0, std::ilogb(grid.width)));
  }
  if (grid.kind == Grid::Kind::relative) {
    in.require(grid.width >= least_units && grid.width <= 0x1p52 &&
               grid.width == std::floor(grid.width) && grid.shift >= 0 && grid.shift <= most_shift);
  }
  return in.ok() ? grid : Grid{};
}

}  // namespace perdure
