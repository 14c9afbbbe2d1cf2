#pragma once

#include <poll.h>

#include <array>
#include <atomic>
#include <memory>

#include "base/descriptor.hpp"
#include "net/listen_plan.hpp"
#include "net/stream.hpp"

namespace perdure::net {

/// A TCP connection.
class Socket final : public Stream {
 public:
  /// `descriptor` is connected, and doesn't block.
  Socket(Descriptor descriptor, Duration patience);

  static Result<std::shared_ptr<Socket>> dial(const Endpoint& peer, Duration patience);

  Status write(std::span<const ByteView> parts) override;
  Status read(MutableBytes into, Duration wait) override;
  void interrupt() override;

  int descriptor() const { return descriptor_.get(); }
  Status check_not_interrupted() const;

 private:
  /// After a call that set errno: waits until it is worth making again, or gives the error.
  Status await(short event, Instant since, Duration limit) const;
  /// Returns the part of `into` that is still to be filled.
  MutableBytes take_buffered(MutableBytes into);

  const Descriptor descriptor_;
  const Duration patience_;
  std::atomic<bool> interrupted_ = false;
  /// So that a message's size, its head and a page take one system call between them.
  std::array<std::byte, 5 * kib> buffer_;
  ByteView buffered_;
};

/// Doesn't block.
Result<Descriptor> open_listening_socket(const ListenPlan& plan);

Result<Endpoint> local_endpoint(int socket);

/// Whether closing it, or the death of this process, resets the connection or ends it in order.
void reset_on_close(int socket, bool reset);

/// Returns when one of them is ready, after `most` at the latest, or earlier for no reason.
void poll_for(std::span<pollfd> descriptors, Duration most);

/// The causes that streams give. An orderly close is the only one of kind `io` with no errno.
Error peer_has_closed();
Error peer_is_silent(Duration waited);

}  // namespace perdure::net
