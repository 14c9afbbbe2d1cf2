#pragma once

// Takes the fingerprints of a store's shards. A job's manifests say how theirs are to be taken, so
// whoever finishes a version needs none of its settings.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "storage/fingerprint/print_file.hpp"
#include "storage/format/typing.hpp"
#include "storage/store/flush.hpp"

namespace perdure {

/// Adds to the attributes of a job's manifests, if it takes fingerprints.
void note_print_policy(Attributes& attributes, const Settings& settings);

/// As ShardCopy::read_chunk.
using ReadChunk = std::function<Result<ByteView>(std::size_t index, Bytes& buffer)>;

/// The manifest's regions, typed by `typing` or else as their job said. `manifest` must outlive it.
Result<PrintSource> print_source_of(const Manifest& manifest, const Typing& typing, ReadChunk read);

/// Writes the fingerprints of shards that would share a pack, as flush_shards takes them, to the
/// lowest tier.
Status take_prints(const Store& store, std::span<const ShardToFlush> shards,
                   const BetweenChunks& between = {});
/// In words fit for a job's user.
Error explain_prints_failure(const Store& store, const ShardId& shard, const Error& cause);

// For what a dead job left.

/// Whether its job takes fingerprints. False if that copy can't be read.
bool is_to_have_prints(const Store& store, Role role, const ShardId& shard);
/// Those of `here`, a node's ranks in order, that have none on the lowest tier. In a large job this
/// asks by name alone, and so may include one that has.
std::vector<std::uint32_t> ranks_without_prints(const Store& store, const Series& series,
                                                const WriteId& write,
                                                const std::vector<std::uint32_t>& here);
/// Takes those of one shard from its copy on that tier, or from a slower one if that is damaged,
/// and logs a failure. Succeeds if the copy has gone.
Status make_up_prints(const Store& store, Role role, const ShardId& shard,
                      const BetweenChunks& between = {});

}  // namespace perdure
