#pragma once

#include "checkpoint/redundancy/recipe.hpp"
#include "storage/store/shard_copy.hpp"

namespace perdure {

/// A shard that is fetched or rebuilt chunk by chunk, as it is read. A source that fails or is
/// damaged gives way to any other in the recipe. `store` must outlive it.
Result<std::unique_ptr<ShardCopy>> open_from_recipe(const Store& store, const net::Options& options,
                                                    const ShardId& shard, Recipe recipe);

}  // namespace perdure
