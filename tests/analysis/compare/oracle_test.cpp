// Every way of comparing against a plain loop over the values, on pairs that are made to be hard.
// PERDURE_TEST_SEEDS=N runs N times as many.

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdlib>
#include <limits>

#include "analysis/compare/shard_check.hpp"
#include "made_history.hpp"

namespace perdure::analysis {
namespace {

using Number = std::complex<double>;
using Random = std::mt19937_64;

constexpr double infinite = std::numeric_limits<double>::infinity();

bool oracle_agrees(Number a, Number b, const Tolerance& tolerance) {
  const auto is_nan = [](Number z) { return std::isnan(z.real()) || std::isnan(z.imag()); };
  const auto is_infinite = [](Number z) { return std::isinf(z.real()) || std::isinf(z.imag()); };
  if (is_nan(a) || is_nan(b)) return is_nan(a) && is_nan(b);
  if (is_infinite(a) || is_infinite(b)) return a == b;
  const volatile double relative =
      tolerance.rtol * std::max(std::abs(a), std::abs(b));  // Not fused.
  return std::abs(a - b) <= tolerance.atol + relative;
}

template <class T>
T one_of(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random() % choices.size()];
}

double fraction(Random& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

double nudged(Random& random, double value) {
  for (int left = static_cast<int>(random() % 3); left > 0; --left) {
    value = std::nextafter(value, random() % 2 == 0 ? infinite : -infinite);
  }
  return value;
}

Tolerance random_tolerance(Random& random) {
  return {one_of(random, {0.0, 0.0, 1e-5, 1e-5, 0x1p-10, 7 * 0x1p-12, 3.0, 1e-20, 1e-22, 1e-310,
                          1e-300, 1e300}),
          one_of(random, {0.0, 0.0, 0.0, 0.0, 1e-3, 1e-6, 1e-9, 2e-14, 1e-16, 0.125, 0.5})};
}

double hard_value(Random& random, const Grid& grid, double scale) {
  const double sign = random() % 2 == 0 ? 1 : -1;
  const double usual = scale * fraction(random);
  switch (random() % 12) {
    case 0:
      return one_of(random, {0.0, -0.0, 1e305, -1e305, 1e-20, 5e-324, -3e-320, 0x1p-1022, 0x1p-900,
                             infinite, -infinite, double{NAN}});
    case 1:
      return sign *
             nudged(random, std::exp2(std::floor(std::log2(usual + grid.shift))) - grid.shift);
    case 2:
      return sign * nudged(random, grid.kind == Grid::Kind::absolute && grid.width < 1e200
                                       ? grid.width * 0x1p51
                                       : usual);
    case 3:
    case 4:
    case 5:
      if (grid.kind == Grid::Kind::absolute) {
        return sign * nudged(random, (static_cast<double>(random() % 40) + 0.5) * grid.width);
      }
      if (grid.kind == Grid::Kind::relative) {
        const auto first = std::bit_cast<std::uint64_t>(grid.shift);
        const std::uint64_t units = std::bit_cast<std::uint64_t>(usual + grid.shift) - first;
        const double edge = std::bit_cast<double>(
            first + round_down(units, static_cast<std::uint64_t>(grid.width)));
        return sign * nudged(random, edge - grid.shift);
      }
      [[fallthrough]];
    default:
      return sign * usual;
  }
}

/// One side's array, and the values that it stands for.
struct Typed {
  Typed(ElementType of, const std::vector<Number>& wanted) : type(of), values(wanted) {
    const bool is_narrow = type == ElementType::float32 || type == ElementType::complex64;
    std::vector<double> parts;
    for (Number& value : values) {
      // Through memory, so that no optimiser drops the rounding.
      const volatile auto real = static_cast<float>(value.real());
      const volatile auto imaginary = static_cast<float>(value.imag());
      if (is_narrow) value = {real, imaginary};
      parts.push_back(value.real());
      if (is_complex(type)) parts.push_back(value.imag());
    }
    bytes =
        is_narrow ? bytes_from(std::vector<float>(parts.begin(), parts.end())) : bytes_from(parts);
  }

  ElementType type;
  std::vector<Number> values;
  Bytes bytes;
};

class Trial {
 public:
  Trial(std::uint64_t seed, const Extents& shape) : random_(seed), shape_(shape) {
    tolerance_ = random_tolerance(random_);
    printed_at_ = random_() % 4 == 0 ? random_tolerance(random_) : tolerance_;
    const bool complex = random_() % 5 == 0;
    const auto random_type = [&] {
      const bool narrow = random_() % 6 == 0;
      return complex ? (narrow ? ElementType::complex64 : ElementType::complex128)
                     : (narrow ? ElementType::float32 : ElementType::float64);
    };
    const Typed a(random_type(), make_values(complex));
    const Typed b(random_type(), disturb(a.values, complex));
    for (std::size_t at = 0; at < a.values.size(); ++at) {
      if (!oracle_agrees(a.values[at], b.values[at], tolerance_))
        wrong_.push_back(cell_at(shape, at));
    }
    const std::uint64_t cut = random_();
    const auto ranks = static_cast<std::uint32_t>(1 + random_() % 4);
    const bool is_cut_alike = random_() % 2 == 0;
    fill(a_, a, ranks, cut);
    fill(b_, b, is_cut_alike ? ranks : 1 + random_() % 4, is_cut_alike ? cut : random_());
  }

  /// Returns the verdict of a quick comparison.
  Verdict check() {
    const RegionFindings full = findings_of(a_, b_, {.tolerance = tolerance_, .threads = 2}).at(0);
    const RegionFindings quick =
        findings_of(a_, b_, {.tolerance = tolerance_, .quick = true}).at(0);
    for (const RegionFindings& found : {full, quick}) {
      expect_sound(found.verdict);
      EXPECT_LE(found.differing, wrong_.size());
      for (const Sample& sample : found.samples)
        EXPECT_TRUE(std::ranges::binary_search(wrong_, sample.cell));
      if (found.is_measured) {
        EXPECT_EQ(found.differing, wrong_.size());
      }
    }
    if (a_.has_data && b_.has_data) {
      EXPECT_TRUE(full.is_measured);
      if (!wrong_.empty()) {
        EXPECT_EQ(full.samples.at(0).cell, wrong_[0]);
      }
      EXPECT_LE(quick.max_abs, full.max_abs);
      EXPECT_GE(quick.max_abs_at_most.value_or(infinite), full.max_abs);
    }
    expect_sound(check_shard_by_shard());
    return quick.verdict;
  }

  bool has_only_fitting_prints() const {
    return !a_.has_data && !b_.has_data && a_.printed_at == tolerance_ &&
           b_.printed_at == tolerance_;
  }

 private:
  void expect_sound(Verdict verdict) const {
    EXPECT_NE(verdict, wrong_.empty() ? Verdict::different : Verdict::same)
        << "at atol " << tolerance_.atol << " and rtol " << tolerance_.rtol;
    if (a_.has_data && b_.has_data) {
      EXPECT_NE(verdict, Verdict::undecided);
    }
  }

  Verdict check_shard_by_shard() const {
    std::vector<Bytes> examined;
    for (const ShardParts& shard : a_.snapshot.shards) {
      examined.push_back(*examine_shard(shard, a_.snapshot.ranks, b_.snapshot, tolerance_));
    }
    return conclude_shards(examined, b_.snapshot, tolerance_)->verdict;
  }

  std::vector<Number> make_values(bool complex) {
    const Grid grid = Grid::fitting(printed_at_);
    const double scale =
        one_of(random_, {1.0, 1.0, 1e3, 1e-20, 1e305, 1e-310, 30 * printed_at_.atol + 1e-320});
    const auto value = [&] { return hard_value(random_, grid, scale); };
    std::vector<Number> values(cells_in(shape_));
    for (Number& one : values) one = {value(), complex ? value() : 0};
    return values;
  }

  /// By that part of the tolerance, as it is at the larger of the two.
  Number moved(Number value, double part, bool complex) {
    const double allowed = tolerance_.atol + tolerance_.rtol * std::abs(value);
    const double distance = part * (random_() % 2 == 0 ? allowed : allowed / (1 - tolerance_.rtol));
    if (!std::isfinite(distance)) return value;
    const double angle = complex ? 7 * fraction(random_) : 0;
    const Number to = value + std::polar(distance, angle) * (random_() % 2 == 0 ? 1.0 : -1.0);
    return {part >= 0.5 ? nudged(random_, to.real()) : to.real(), complex ? to.imag() : 0};
  }

  std::vector<Number> disturb(std::vector<Number> values, bool complex) {
    const double noise = one_of(random_, {0.0, 0.0, 0.02, 0.02, 0.3, 0.49});
    for (Number& value : values) value = moved(value, noise * fraction(random_), complex);
    Number& bad = values[random_() % 2 == 0 ? values.size() - 1 : random_() % values.size()];
    const Grid grid = Grid::fitting(printed_at_);
    switch (random_() % 6) {
      case 0:
        break;
      case 1:
        bad = {hard_value(random_, grid, 1), bad.imag()};
        break;
      case 2:  // Its residue stays as it is.
        bad += grid.kind == Grid::Kind::absolute ? 16 * grid.width : 0;
        break;
      case 3:
        bad = moved(bad, 3 * fraction(random_), complex);
        break;
      default:
        bad = moved(bad, 1, complex);
    }
    return values;
  }

  void fill(MadeHistory& history, const Typed& typed, std::uint32_t ranks, std::uint64_t cut) {
    history.has_data = random_() % 2 == 0;
    if (!history.has_data || random_() % 3 != 0) {
      history.printed_at = random_() % 10 == 0 ? random_tolerance(random_) : printed_at_;
    }
    history.scatter(typed.type, shape_, typed.bytes, ranks, cut,
                    static_cast<std::uint8_t>(random_() % 2 * 255));
  }

  Random random_;
  Extents shape_;
  Tolerance tolerance_;
  Tolerance printed_at_;
  MadeHistory a_;
  MadeHistory b_;
  std::vector<Extents> wrong_;  ///< In order.
};

std::uint64_t seeds(std::uint64_t usual) {
  const char* const times = std::getenv("PERDURE_TEST_SEEDS");
#ifdef __SANITIZE_THREAD__
  usual /= 4;
#endif
  return usual * (times == nullptr ? 1 : std::stoull(times));
}

TEST(Oracle, NoVerdictOnAFewValuesIsWrong) {
  std::array<int, 3> from_prints{};
  for (std::uint64_t seed = 0; seed < seeds(8000) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Trial trial(seed, std::array<Extents, 4>{Extents{1}, {5}, {2, 3}, {3, 4, 5}}[seed % 4]);
    const Verdict verdict = trial.check();
    if (trial.has_only_fitting_prints()) ++from_prints.at(static_cast<std::size_t>(verdict));
  }
  // It would be easy never to be wrong by never deciding.
  EXPECT_GT(from_prints[0], from_prints[1] / 3);
  EXPECT_GT(from_prints[2], from_prints[1] / 3);
}

TEST(Oracle, NoVerdictOnSeveralPiecesIsWrong) {
  for (std::uint64_t seed = 0; seed < seeds(12) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Trial(seed, std::array<Extents, 3>{Extents{140'001}, {301, 499}, {41, 53, 67}}[seed % 3])
        .check();
  }
}

}  // namespace
}  // namespace perdure::analysis
