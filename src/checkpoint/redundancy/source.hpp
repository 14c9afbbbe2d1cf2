#pragma once

// Where a stream comes from: this node, or another.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/redundancy/stream.hpp"
#include "net/network.hpp"
#include "storage/store/store.hpp"

namespace perdure {

/// A shard's image, or a piece in a parity file.
struct StreamName {
  Series series;
  WriteId write;
  std::optional<ParityName> parity;
  std::uint32_t number = 0;  ///< The shard's rank, or the piece's place in its file.
};

/// The servers that have a stream, best first. With none, it is read through this node's own store.
using Addresses = std::vector<std::string>;

void encode(Encoder& out, const Addresses& addresses);
Addresses decode_addresses(Decoder& in);

/// How hard a shared tier is searched. One that waits for a shard asks often, and spares it.
enum class Reach : std::uint8_t { node, frugal, everywhere };

/// From this node's store, which must outlive it. `not_found` if it isn't there. A shard in staging
/// may have to be hashed first, during which `on_progress` is called often.
Result<std::unique_ptr<ChunkStream>> open_local_stream(const Store& store, const StreamName& name,
                                                       Reach reach,
                                                       const std::function<void()>& on_progress);

/// The same from any node.
Result<std::unique_ptr<Stream>> open_stream(const Store& store, const net::Options& options,
                                            const StreamName& name, const Addresses& addresses,
                                            Reach reach = Reach::everywhere);

}  // namespace perdure
