#pragma once

#include <memory>
#include <span>
#include <string>

#include "net/network.hpp"

namespace perdure::net {

/// Ordered bytes to and from one peer, over any transport. A call fails once it has made no
/// progress for the stream's patience. An error gives only the cause, and calls the peer "it".
class Stream {
 public:
  virtual ~Stream() = default;

  virtual Status write(std::span<const ByteView> parts) = 0;
  /// Fills `into`. The first byte may take up to `wait`.
  virtual Status read(MutableBytes into, Duration wait) = 0;
  /// As Channel's.
  virtual void interrupt() = 0;
};

/// Messages over `stream`, each preceded by its size in 8 bytes, little-endian.
std::unique_ptr<Channel> make_channel(std::shared_ptr<Stream> stream, std::string peer,
                                      Duration patience);

}  // namespace perdure::net
