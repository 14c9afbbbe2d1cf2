#pragma once

// All the ways to get one shard from other nodes: copies, and stripes to rebuild it from.

#include <vector>

#include "checkpoint/redundancy/source.hpp"

namespace perdure {

/// One of a stripe's segments or rows of parity that has survived.
struct Survivor {
  std::uint32_t position = 0;  ///< As erasure_weights numbers them.
  std::optional<ParityName> parity;
  std::uint32_t number = 0;  ///< As in StreamName.
  Addresses addresses;
};

struct StripeRecipe {
  std::vector<Segment> stripe;
  std::uint32_t wanted = 0;         ///< The shard's place in it.
  std::vector<Survivor> survivors;  ///< Best first, and at least as many as the stripe is long.
};

struct Recipe {
  std::optional<Addresses> copy;
  std::vector<StripeRecipe> stripes;  ///< None, or enough for the whole image.

  bool is_empty() const { return !copy && stripes.empty(); }
};

void encode(Encoder& out, const Recipe& recipe);
Recipe decode_recipe(Decoder& in);

}  // namespace perdure
