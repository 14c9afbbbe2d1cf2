#include "kernels/erasure.hpp"

#include <isa-l/erasure_code.h>

#include <algorithm>
#include <bitset>
#include <cstring>

// Highway includes this file again for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/erasure.cpp"
#include <hwy/foreach_target.h>
// highway.h must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace perdure::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// ISA-L's XOR faults on pointers that aren't aligned, and those into a shard seldom are.
void xor_sources(std::uint8_t* const* sources, std::size_t count, std::size_t size,
                 std::uint8_t* out) {
  const hn::ScalableTag<std::uint8_t> tag;
  const std::size_t lanes = hn::Lanes(tag);
  std::size_t done = 0;
  for (; size - done >= 2 * lanes; done += 2 * lanes) {
    auto first = hn::Zero(tag);
    auto second = hn::Zero(tag);
    for (std::size_t source = 0; source < count; ++source) {
      first = hn::Xor(first, hn::LoadU(tag, sources[source] + done));
      second = hn::Xor(second, hn::LoadU(tag, sources[source] + done + lanes));
    }
    hn::StoreU(first, tag, out + done);
    hn::StoreU(second, tag, out + done + lanes);
  }
  for (; done < size; ++done) {
    std::uint8_t sum = 0;
    for (std::size_t source = 0; source < count; ++source) sum ^= sources[source][done];
    out[done] = sum;
  }
}

}  // namespace perdure::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace perdure {
namespace {

HWY_EXPORT(xor_sources);

/// ISA-L counts bytes in an int.
constexpr std::size_t most_bytes_per_call = std::size_t{4} << 20;
constexpr std::size_t table_bytes_per_weight = 32;

/// The Cauchy matrix 1 / (x + y), with x = 64 + row and y = column, scaled so that its first row
/// and first column are all ones. Scaling keeps every square part of it invertible.
std::uint8_t parity_coefficient(std::uint32_t row, std::uint32_t column) {
  constexpr std::uint8_t first_x = 64;
  static_assert(most_data_pieces <= first_x && first_x + most_parity_pieces <= 256);
  const auto x = static_cast<std::uint8_t>(first_x + row);
  const auto y = static_cast<std::uint8_t>(column);
  return gf_mul(gf_mul(x, first_x ^ y), gf_inv(gf_mul(first_x, x ^ y)));
}

void multiply_and_add(std::vector<std::uint8_t>& weights, std::vector<std::uint8_t*>& sources,
                      std::size_t size, std::uint8_t* out) {
  const auto count = static_cast<int>(weights.size());
  std::vector<std::uint8_t> tables(table_bytes_per_weight * weights.size());
  ec_init_tables(count, 1, weights.data(), tables.data());
  while (size > 0) {
    const std::size_t step = std::min(size, most_bytes_per_call);
    ec_encode_data(static_cast<int>(step), count, 1, tables.data(), sources.data(), &out);
    for (std::uint8_t*& source : sources) source += step;
    out += step;
    size -= step;
  }
}

}  // namespace

std::vector<std::uint8_t> erasure_weights(std::uint32_t data, std::span<const std::uint32_t> known,
                                          std::uint32_t wanted) {
  const std::uint32_t end = data + most_parity_pieces;
  if (data > most_data_pieces || known.size() != data || wanted >= end) return {};
  std::bitset<most_data_pieces + most_parity_pieces> is_known;
  std::vector<std::size_t> parity_at;
  for (std::size_t at = 0; at < known.size(); ++at) {
    if (known[at] >= end || is_known[known[at]]) return {};
    is_known[known[at]] = true;
    if (known[at] >= data) parity_at.push_back(at);
  }
  const auto share = [&](std::uint32_t piece, std::uint32_t column) -> std::uint8_t {
    return piece < data ? piece == column : parity_coefficient(piece - data, column);
  };

  // The parity alone has to supply the lost data's shares, which is a small system to solve.
  std::vector<std::uint8_t> system;
  std::vector<std::uint8_t> goal;
  for (std::uint32_t column = 0; column < data; ++column) {
    if (is_known[column]) continue;
    for (const std::size_t at : parity_at) system.push_back(share(known[at], column));
    goal.push_back(share(wanted, column));
  }
  const std::size_t lost = goal.size();
  std::vector<std::uint8_t> inverse(system.size());
  if (gf_invert_matrix(system.data(), inverse.data(), static_cast<int>(lost)) != 0) return {};
  std::vector<std::uint8_t> weights(data);
  for (std::size_t cell = 0; cell < inverse.size(); ++cell) {
    weights[parity_at[cell / lost]] ^= gf_mul(inverse[cell], goal[cell % lost]);
  }

  // Each known piece of data then makes up the difference in its own share.
  for (std::size_t at = 0; at < known.size(); ++at) {
    if (known[at] >= data) continue;
    weights[at] = share(wanted, known[at]);
    for (const std::size_t parity : parity_at) {
      weights[at] ^= gf_mul(weights[parity], share(known[parity], known[at]));
    }
  }
  return weights;
}

void weighted_sum(std::span<const std::uint8_t> weights, std::span<const std::byte* const> pieces,
                  std::size_t size, std::byte* out) {
  if (size == 0) return;
  std::vector<std::uint8_t> used;
  std::vector<std::uint8_t*> sources;
  for (std::size_t at = 0; at < weights.size(); ++at) {
    if (weights[at] == 0) continue;
    used.push_back(weights[at]);
    // ISA-L only reads them, though its signatures don't say so.
    sources.push_back(reinterpret_cast<std::uint8_t*>(const_cast<std::byte*>(pieces[at])));
  }
  auto* const target = reinterpret_cast<std::uint8_t*>(out);
  if (std::ranges::any_of(used, [](std::uint8_t weight) { return weight != 1; })) {
    multiply_and_add(used, sources, size, target);
  } else if (sources.size() == 1) {
    std::memcpy(target, sources.front(), size);
  } else {
    HWY_DYNAMIC_DISPATCH(xor_sources)(sources.data(), sources.size(), size, target);
  }
}

}  // namespace perdure
#endif
