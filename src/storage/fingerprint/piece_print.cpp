#include "storage/fingerprint/piece_print.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "kernels/bins.hpp"
#include "kernels/floats.hpp"
#include "storage/fingerprint/cell_runs.hpp"
#include "storage/fingerprint/elements.hpp"
#include "storage/format/chunk.hpp"

namespace perdure {
namespace {

/// Stored fingerprints rest on it.
constexpr std::uint64_t piece_bytes = 512 * kib;
static_assert(piece_bytes == default_chunk_size, "a manifest's hashes serve as those of pieces");

constexpr std::uint64_t bits_of_nan = 0x7ff8000000000000;
constexpr std::uint64_t last_absolute_bin = (std::uint64_t{1} << 52) - 1;
constexpr std::uint64_t relative_bin_of_zero = std::uint64_t{1} << 59;

/// A term of Sums::exact or Sums::loose. Zeros add nothing.
std::uint64_t term_of(std::uint64_t index, std::uint64_t bits, bool is_negative_integer = false) {
  return bits == 0 ? 0 : mix_bits(mix_bits(2 * index + (is_negative_integer ? 1 : 0)) ^ bits);
}

/// Each block has a factor of its own, so that no two floats of an array have one weight.
Sums sum_of_block(std::uint64_t index, std::uint64_t weighed) {
  return {modulo_bin_prime(WideSum{weighed} * (mix_bits(bin_block + index / bin_block) >> 4))};
}

/// Calls `visit(offset, index, count)` for the floats of each block that the cells are in.
template <class Visit>
void for_each_block(const RegionInfo& region, std::uint64_t first, std::uint64_t cells,
                    Visit visit) {
  const std::uint64_t floats = floats_in(region.type);
  for_each_run(region, first, cells, [&](const CellRun& run) {
    for (std::uint64_t done = 0, count = 0; done < run.count * floats; done += count) {
      const std::uint64_t index = run.index * floats + done;
      count = std::min(run.count * floats - done, bin_block - index % bin_block);
      visit(run.offset * floats + done, index, count);
    }
  });
}

class FloatPrinter {
 public:
  FloatPrinter(const Grid& grid, std::size_t floats_in_element)
      : grid_(grid), parts_(floats_in_element), scale_(grid.width == 0 ? 0 : 1 / grid.width) {}

  /// The floats lie in one block, and `index` is the first one's in the global array.
  void add(const double* values, std::size_t count, std::uint64_t index, std::uint8_t* residues) {
    if (grid_.kind == Grid::Kind::absolute) {
      if (const auto binned = bin_doubles(values, count, index % bin_block, scale_, residues)) {
        print.sums += sum_of_block(index, binned->sum);
        print.has_aliases |= binned->has_negative_zero;
        return;
      }
    }
    std::array<WideSum, 2> weighed{};  // One would overflow.
    for (std::size_t at = 0; at < count; ++at) {
      const double other = values[parts_ == 2 ? at ^ 1 : at];
      const std::uint64_t bin = bin_of(values[at], other, index + at);
      if (grid_.kind == Grid::Kind::exact) continue;
      residues[at] = static_cast<std::uint8_t>(bin);
      weighed[at % 2] += WideSum{bin} * bin_weight((index + at) % bin_block);
    }
    for (const WideSum half : weighed) print.sums += sum_of_block(index, modulo_bin_prime(half));
  }

  PiecePrint print;

 private:
  /// `other` is the other part of a complex number, or else the value itself.
  std::uint64_t bin_of(double value, double other, std::uint64_t index) {
    const bool is_nan = std::isnan(value) || std::isnan(other);
    print.has_aliases |= is_nan || (value == 0 && std::signbit(value));
    if (value == 0) value = 0;
    const std::uint64_t bits = is_nan ? bits_of_nan : std::bit_cast<std::uint64_t>(value);
    if (!std::isfinite(value) || !std::isfinite(other)) {
      print.sums.exact += term_of(index, bits);
      return grid_.kind == Grid::Kind::absolute ? absolute_bin(0, index) : relative_bin_of_zero;
    }
    if (grid_.kind == Grid::Kind::absolute) return absolute_bin(value, index);
    if (grid_.kind == Grid::Kind::relative) return relative_bin(value, index);
    print.sums.loose += term_of(index, bits);
    return 0;
  }

  /// Values beyond the last bin count as in it, which can only understate a distance.
  std::uint64_t absolute_bin(double value, std::uint64_t index) {
    const double rounded = value * scale_ + bin_rounder;
    if (rounded >= 0x1p52 && rounded < 0x1p53) {
      return std::bit_cast<std::uint64_t>(rounded) & last_absolute_bin;
    }
    print.sums.loose += term_of(index, std::bit_cast<std::uint64_t>(value));
    return value < 0 ? 0 : last_absolute_bin;
  }

  std::uint64_t relative_bin(double value, std::uint64_t index) {
    const double shifted = std::abs(value) + grid_.shift;
    // Among the smallest numbers, bins stop narrowing, and the tolerance itself is rounded.
    if (shifted < 0x1p-900) print.sums.loose += term_of(index, std::bit_cast<std::uint64_t>(value));
    const std::uint64_t bins =
        (std::bit_cast<std::uint64_t>(shifted) - std::bit_cast<std::uint64_t>(grid_.shift)) /
        static_cast<std::uint64_t>(grid_.width);
    return value < 0 ? relative_bin_of_zero - 1 - bins : relative_bin_of_zero + bins;
  }

  const Grid& grid_;
  std::size_t parts_;
  double scale_;
};

PiecePrint print_floats(const RegionInfo& region, const Grid& grid, std::uint64_t first,
                        ByteView bytes, std::span<std::uint8_t> residues) {
  const DefaultFloatModes modes;
  const std::uint64_t float_size = region.element_size / floats_in(region.type);
  FloatPrinter printer(grid, floats_in(region.type));
  std::array<double, bin_block> buffer;
  for_each_block(region, first, bytes.size() / region.element_size,
                 [&](std::uint64_t offset, std::uint64_t index, std::size_t count) {
                   printer.add(
                       as_doubles(region.type, &bytes[offset * float_size], count, buffer.data()),
                       count, index, residues.empty() ? nullptr : &residues[offset]);
                 });
  return printer.print;
}

PiecePrint print_integers(const RegionInfo& region, std::uint64_t first, ByteView bytes) {
  PiecePrint print{.has_aliases = region.type == ElementType::boolean};
  for_each_run(region, first, bytes.size() / region.element_size, [&](const CellRun& run) {
    for (std::uint64_t at = 0; at < run.count; ++at) {
      const WideInteger value = integer_at(region.type, bytes.data(), run.offset + at);
      print.sums.exact += term_of(run.index + at, static_cast<std::uint64_t>(value), value < 0);
    }
  });
  return print;
}

}  // namespace

Sums& Sums::operator+=(const Sums& other) {
  bins = modulo_bin_prime(WideSum{bins} + other.bins);
  exact += other.exact;
  loose += other.loose;
  return *this;
}

Sums& Sums::operator-=(const Sums& other) {
  return *this += {bin_prime - other.bins % bin_prime, 0 - other.exact, 0 - other.loose};
}

std::uint64_t piece_size(const RegionInfo& /*region*/) { return piece_bytes; }

std::uint64_t piece_count(const RegionInfo& region) {
  return region.size_bytes() / piece_bytes + (region.size_bytes() % piece_bytes == 0 ? 0 : 1);
}

std::uint64_t residue_size(const RegionInfo& region, const Grid& grid, std::uint64_t bytes) {
  if (grid.kind == Grid::Kind::exact) return 0;
  return (bytes / region.element_size * floats_in(region.type) + 1) / 2;
}

PiecePrint print_cells(const RegionInfo& region, const Grid& grid, std::uint64_t first,
                       ByteView bytes, std::span<std::uint8_t> residues) {
  if (region.has_ghosts()) std::ranges::fill(residues, 0);
  PiecePrint print;
  if (floats_in(region.type) > 0) {
    print = print_floats(region, grid, first, bytes, residues);
  } else if (region.type != ElementType::opaque) {
    print = print_integers(region, first, bytes);
  }
  print.has_aliases |= region.has_ghosts();
  return print;
}

PiecePrint take_print(const RegionInfo& region, const Grid& grid, std::uint64_t piece,
                      ByteView bytes, const Hash& hash, MutableBytes residues) {
  std::vector<std::uint8_t> unpacked(
      residues.empty() ? 0 : bytes.size() / region.element_size * floats_in(region.type));
  PiecePrint print =
      print_cells(region, grid, piece * piece_bytes / region.element_size, bytes, unpacked);
  pack_residues(residues.data(), unpacked.data(), unpacked.size());
  print.hash = hash;
  return print;
}

Sums sum_of_steps(const RegionInfo& region, std::uint64_t first,
                  std::span<const std::int8_t> steps) {
  Sums sums;
  for_each_block(region, first, steps.size() / floats_in(region.type),
                 [&](std::uint64_t offset, std::uint64_t index, std::size_t count) {
                   sums +=
                       sum_of_block(index, weigh_steps(&steps[offset], count, index % bin_block));
                 });
  return sums;
}

}  // namespace perdure
