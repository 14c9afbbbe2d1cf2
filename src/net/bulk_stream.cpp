#include "net/bulk_stream.hpp"

#include <algorithm>
#include <cstring>

namespace perdure::net {
namespace {

/// Progress shows only as pieces complete.
constexpr std::size_t most_piece_bytes = mib;

/// The socket carries each part's size, and then the part itself unless it is bulk.
class BulkStream final : public Stream {
 public:
  BulkStream(std::shared_ptr<Socket> socket, std::shared_ptr<BulkLink> link, Duration patience)
      : socket_(std::move(socket)), link_(std::move(link)), patience_(patience) {}

  Status write(std::span<const ByteView> parts) override {
    Bytes pending;
    for (ByteView part : parts) {
      if (part.empty()) continue;
      const std::uint64_t size = part.size();
      const ByteView size_bytes = std::as_bytes(std::span(&size, 1));
      pending.insert(pending.end(), size_bytes.begin(), size_bytes.end());
      if (size < least_bulk_bytes) {
        pending.insert(pending.end(), part.begin(), part.end());
        continue;
      }
      PERDURE_TRY(socket_->write(std::array{ByteView(pending)}));
      pending.clear();
      while (!part.empty()) {
        const ByteView piece = part.first(std::min(part.size(), most_piece_bytes));
        PERDURE_TRY(unless_interrupted(link_->send(piece, watch_transfer(*socket_, patience_))));
        part = part.subspan(piece.size());
      }
    }
    return socket_->write(std::array{ByteView(pending)});
  }

  Status read(MutableBytes into, Duration wait) override {
    PERDURE_TRY(socket_->check_not_interrupted());
    while (!into.empty()) {
      if (part_left_ == 0 && spare_.empty()) {
        const auto size_bytes = std::as_writable_bytes(std::span(&part_left_, 1));
        PERDURE_TRY(socket_->read(size_bytes, std::exchange(wait, patience_)));
        is_bulk_ = part_left_ >= least_bulk_bytes;
      }
      PERDURE_ASSIGN(const std::size_t size, is_bulk_ ? read_bulk(into) : read_inline(into));
      into = into.subspan(size);
    }
    return {};
  }

  void interrupt() override { socket_->interrupt(); }

 private:
  /// The peer closes its link on an interrupt, and that error may be the first to show.
  Status unless_interrupted(Status status) const {
    PERDURE_TRY(socket_->check_not_interrupted());
    return status;
  }

  Result<std::size_t> read_inline(MutableBytes into) {
    into = into.first(std::min<std::size_t>(into.size(), part_left_));
    PERDURE_TRY(socket_->read(into, patience_));
    part_left_ -= into.size();
    return into.size();
  }

  Result<std::size_t> read_bulk(MutableBytes into) {
    if (spare_.empty()) {
      const std::size_t size = std::min<std::size_t>(part_left_, most_piece_bytes);
      const bool fits = size <= into.size();
      if (!fits) buffer_.resize(most_piece_bytes);
      const MutableBytes piece = (fits ? into : MutableBytes(buffer_)).first(size);
      PERDURE_TRY(unless_interrupted(link_->receive(piece, watch_transfer(*socket_, patience_))));
      part_left_ -= size;
      if (fits) return size;
      spare_ = piece;
    }
    const std::size_t size = std::min(into.size(), spare_.size());
    std::memcpy(into.data(), spare_.data(), size);
    spare_ = spare_.subspan(size);
    return size;
  }

  const std::shared_ptr<Socket> socket_;
  const std::shared_ptr<BulkLink> link_;
  const Duration patience_;
  std::uint64_t part_left_ = 0;  ///< Not yet received.
  bool is_bulk_ = false;
  Bytes buffer_;    ///< For a piece that is larger than what is asked for.
  ByteView spare_;  ///< What is left of that.
};

}  // namespace

std::shared_ptr<Stream> make_bulk_stream(std::shared_ptr<Socket> socket,
                                         std::shared_ptr<BulkLink> link, Duration patience) {
  return std::make_shared<BulkStream>(std::move(socket), std::move(link), patience);
}

BulkLink::Pause watch_transfer(const Socket& socket, Duration limit) {
  // A peer's last receipt may arrive after the news that it has closed the socket.
  constexpr Duration grace = std::chrono::milliseconds(250);
  // UCX has timers that wake nobody.
  constexpr Duration slice = std::chrono::milliseconds(20);
  return [=, &socket, start = real_clock().now(),
          closed_at = std::optional<Instant>()](int descriptor) mutable -> Status {
    PERDURE_TRY(socket.check_not_interrupted());
    const Instant now = real_clock().now();
    if (closed_at && now - *closed_at >= std::min(grace, limit)) return peer_has_closed();
    if (!closed_at && now - start >= limit) return peer_is_silent(limit);
    if (descriptor < 0) return {};
    std::array<pollfd, 2> watched{
        {{descriptor, POLLIN, 0}, {closed_at ? -1 : socket.descriptor(), POLLRDHUP, 0}}};
    poll_for(watched, slice);
    if (watched[1].revents != 0) closed_at = real_clock().now();
    return socket.check_not_interrupted();
  };
}

}  // namespace perdure::net
