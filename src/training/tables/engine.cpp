#include "training/tables/engine.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace perdure::tables {
namespace {

/// Without a branch, so that it is vectorised.
bool are_finite(std::span<const float> values) {
  constexpr std::uint32_t exponent = 0x7F800000;
  std::uint32_t others = 0;
  for (const float value : values) {
    others |= (std::bit_cast<std::uint32_t>(value) & exponent) == exponent ? 1 : 0;
  }
  return others == 0;
}

}  // namespace

Status check_bags(const TableShape& table, const Bags& bags) {
  PERDURE_TRY(check_ids(table, bags.ids));
  if (!std::ranges::is_sorted(bags.ends) ||
      (!bags.ends.empty() && bags.ends.back() != bags.ids.size()) ||
      (!bags.weights.empty() && bags.weights.size() != bags.ids.size())) {
    return Error{ErrorKind::invalid_argument, "the bags don't fit their ids"};
  }
  return {};
}

Status check_change(const TableShape& table, const TableChange& change) {
  const auto& [bags, values, descent] = change;
  PERDURE_TRY(check_bags(table, bags));
  if (values.size() != (descent ? bags.ends.size() : bags.ids.size()) * table.dim ||
      (descent && bags.ends.empty() && !bags.ids.empty())) {
    return Error{ErrorKind::invalid_argument, "the values don't fit their ids"};
  }
  if (!descent) return {};
  if (!are_finite(values) || !are_finite(bags.weights)) {
    return make_error(ErrorKind::invalid_argument, "a gradient of {} is infinite or not a number",
                      table.name);
  }
  if (!std::isfinite(descent->rate) || descent->rate < 0) {
    return make_error(ErrorKind::invalid_argument, "{} is no learning rate", descent->rate);
  }
  if (descent->is_adagrad && !(std::isfinite(descent->epsilon) && descent->epsilon > 0)) {
    return make_error(ErrorKind::invalid_argument, "Adagrad's epsilon must be above 0, and not {}",
                      descent->epsilon);
  }
  return {};
}

}  // namespace perdure::tables
