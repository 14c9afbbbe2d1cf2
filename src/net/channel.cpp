#include <bit>

#include "net/stream.hpp"

namespace perdure::net {
namespace {

static_assert(std::endian::native == std::endian::little);

class StreamChannel final : public Channel {
 public:
  StreamChannel(std::shared_ptr<Stream> stream, std::string peer, Duration patience)
      : stream_(std::move(stream)), peer_(std::move(peer)), patience_(patience) {}

  Status send(ByteView head, ByteView body) override {
    const std::uint64_t size = head.size() + body.size();
    const std::array parts{ByteView(std::as_bytes(std::span(&size, 1))), head, body};
    return attempt("send to", [&] { return stream_->write(parts); });
  }

  Result<std::uint64_t> next_message(std::uint64_t most, Duration wait) override {
    const auto read_size = [&]() -> Status {
      if (unread_ != 0) {
        return make_error(ErrorKind::io, "{} bytes of its last message weren't read", unread_);
      }
      PERDURE_TRY(stream_->read(std::as_writable_bytes(std::span(&unread_, 1)), wait));
      if (unread_ <= most) return {};
      return make_error(ErrorKind::io, "its message has {} bytes, and may have at most {}", unread_,
                        most);
    };
    PERDURE_TRY(attempt("receive from", read_size));
    return unread_;
  }

  Status read(MutableBytes into) override {
    return attempt("receive from", [&]() -> Status {
      if (into.size() > unread_) {
        return make_error(ErrorKind::io, "its message is {} bytes short", into.size() - unread_);
      }
      unread_ -= into.size();
      return stream_->read(into, patience_);
    });
  }

  void interrupt() override { stream_->interrupt(); }

 private:
  /// After a failure nobody knows where the next message starts, so the peer is told at once.
  template <class Step>
  Status attempt(std::string_view action, Step step) {
    if (!failure_.ok()) return failure_;
    if (const Status status = step(); !status.ok()) {
      failure_ = status.error().within(fmt::format("cannot {} {}", action, peer_));
      stream_->interrupt();
    }
    return failure_;
  }

  const std::shared_ptr<Stream> stream_;
  const std::string peer_;
  const Duration patience_;
  std::uint64_t unread_ = 0;
  Status failure_;
};

}  // namespace

std::unique_ptr<Channel> make_channel(std::shared_ptr<Stream> stream, std::string peer,
                                      Duration patience) {
  return std::make_unique<StreamChannel>(std::move(stream), std::move(peer), patience);
}

}  // namespace perdure::net
