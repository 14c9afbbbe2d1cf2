#include "checkpoint/redundancy/recipe.hpp"

namespace perdure {

void encode(Encoder& out, const Recipe& recipe) {
  out.number(recipe.copy ? 1 : 0);
  if (recipe.copy) encode(out, *recipe.copy);
  out.number(recipe.stripes.size());
  for (const StripeRecipe& one : recipe.stripes) {
    encode(out, ParityPiece{one.stripe});
    out.number(one.wanted);
    out.number(one.survivors.size());
    for (const Survivor& survivor : one.survivors) {
      out.number(survivor.position);
      out.optional_number(survivor.parity ? std::optional(survivor.parity->holder) : std::nullopt);
      if (survivor.parity) out.fixed64(survivor.parity->layout);
      out.number(survivor.number);
      encode(out, survivor.addresses);
    }
  }
}

Recipe decode_recipe(Decoder& in) {
  Recipe recipe;
  if (in.number(1) != 0) recipe.copy = decode_addresses(in);
  recipe.stripes.resize(in.count());
  for (StripeRecipe& one : recipe.stripes) {
    one = {decode_parity_piece(in).stripe, in.number32()};
    one.survivors.resize(in.count());
    for (Survivor& survivor : one.survivors) {
      survivor.position = in.number32();
      if (const auto holder = in.optional_number(UINT32_MAX)) {
        survivor.parity = {static_cast<std::uint32_t>(*holder), in.fixed64()};
      }
      survivor.number = in.number32();
      survivor.addresses = decode_addresses(in);
    }
  }
  return recipe;
}

}  // namespace perdure
