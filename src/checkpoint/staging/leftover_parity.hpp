#pragma once

// Frees the parity in a private staging folder. On other tiers it goes when its write is pruned.

#include <functional>

#include "storage/store/store.hpp"

namespace perdure {

/// The keys of a write's parity, finished or not, and of its record of being redundant. With a
/// `holder`, other ranks' parity is left out.
Result<std::vector<std::string>> redundancy_files(Tier& tier, const Series& series,
                                                  const WriteId& write,
                                                  std::optional<std::uint32_t> holder = {});

/// Deletes those.
Status remove_parity(Tier& tier, const Series& series, const WriteId& write,
                     std::optional<std::uint32_t> holder = {});

/// The same for each write that is `unwanted`, if staging is private.
void drop_staged_parity(const Store& store, const Series& series,
                        const std::function<bool(const WriteId&)>& unwanted);

/// Drops what dead jobs left of writes that a durable one has caught up with. `durable` is the
/// newest with a record on the lowest tier, if that is known. Otherwise it looks, and most nodes
/// of a large job then go by records alone.
void drop_needless_parity(const Store& store, const Series& series,
                          const std::optional<WriteId>& durable);

/// Tries that again for a few seconds, while any is left. The nodes of a job that has just died
/// don't all finish their flushes at once.
void drop_parity_as_others_finish(const Store& store, const std::vector<Series>& series);

}  // namespace perdure
