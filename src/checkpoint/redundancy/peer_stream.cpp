#include "checkpoint/redundancy/peer_stream.hpp"

#include <algorithm>

#include "checkpoint/redundancy/peer_protocol.hpp"

namespace perdure {
namespace {

using peer::Kind;

/// A connection may have gone stale, or been cut once. Silence and refusals aren't tried again.
constexpr int tries_of_a_server = 2;

class PeerStream final : public Stream {
 public:
  PeerStream(net::Network& network, const net::Options& options, peer::OpenRequest request,
             Addresses addresses)
      : network_(network),
        options_(options),
        request_(std::move(request)),
        addresses_(std::move(addresses)),
        failures_(addresses_.size()) {}

  Status open() {
    return persist([] { return Status{}; });
  }

  const ImagePrint& print() const override { return *print_; }

  Status seek(std::uint64_t offset, std::uint64_t size) override {
    if (left_ > 0) channel_.reset();
    position_ = offset;
    left_ = size;
    // Asking now lets several servers work at once. A failure is met again by `next`.
    if (channel_ && !ask().ok()) channel_.reset();
    return {};
  }

  Result<ByteView> next() override {
    ByteView bytes;
    PERDURE_TRY(persist([&]() -> Status {
      PERDURE_ASSIGN(bytes, expect(Kind::data));
      return bytes.empty() || bytes.size() > left_ ? nonsense() : Status{};
    }));
    position_ += bytes.size();
    left_ -= bytes.size();
    failures_[current_] = 0;
    return bytes;
  }

 private:
  Error nonsense() const {
    return make_error(ErrorKind::io, "{} sent a reply that makes no sense", addresses_[current_]);
  }

  Status persist(const std::function<Status()>& action) {
    while (current_ < addresses_.size()) {
      was_refused_ = false;
      Status outcome = channel_ ? Status{} : connect();
      if (outcome.ok()) outcome = action();
      if (outcome.ok()) return {};
      channel_.reset();
      // What a server says tells more than that another can't be reached.
      if (failure_.ok() || was_refused_) failure_ = outcome;
      const bool is_final = was_refused_ || outcome.is(ErrorKind::timeout);
      if (is_final || ++failures_[current_] >= tries_of_a_server) ++current_;
    }
    return failure_;
  }

  Status connect() {
    PERDURE_ASSIGN(channel_, network_.connect(addresses_[current_], options_));
    PERDURE_TRY(peer::send(*channel_, Kind::open, peer::encode_request(request_)));
    PERDURE_ASSIGN(const ByteView body, expect(Kind::opened));
    Decoder in(body);
    const ImagePrint found = decode_image_print(in);
    if (!in.finished() || print_.value_or(found) != found) return nonsense();
    print_ = found;
    request_.reach = Reach::everywhere;
    return left_ > 0 ? ask() : Status{};
  }

  Status ask() {
    Encoder out;
    out.number(position_);
    out.number(left_);
    return peer::send(*channel_, Kind::range, out.bytes());
  }

  Result<ByteView> expect(Kind kind) {
    while (true) {
      PERDURE_ASSIGN(const peer::Message reply,
                     peer::receive(*channel_, options_.patience, buffer_));
      if (reply.kind == kind) return reply.body;
      if (reply.kind == Kind::working) continue;
      if (reply.kind != Kind::failed) return nonsense();
      was_refused_ = true;
      Error error = Decoder(reply.body).error().within("on " + addresses_[current_]);
      error.path.clear();  // It is another node's.
      return error;
    }
  }

  net::Network& network_;
  net::Options options_;
  peer::OpenRequest request_;
  Addresses addresses_;
  std::vector<int> failures_;
  std::size_t current_ = 0;
  Status failure_;
  bool was_refused_ = false;
  std::unique_ptr<net::Channel> channel_;
  std::optional<ImagePrint> print_;
  std::uint64_t position_ = 0;
  std::uint64_t left_ = 0;
  Bytes buffer_;
};

}  // namespace

Result<std::unique_ptr<Stream>> open_peer_stream(net::Network& network, const net::Options& options,
                                                 const StreamName& name, const Addresses& addresses,
                                                 Reach reach) {
  auto stream =
      std::make_unique<PeerStream>(network, options, peer::OpenRequest{name, reach}, addresses);
  PERDURE_TRY(stream->open());
  return std::unique_ptr<Stream>(std::move(stream));
}

}  // namespace perdure
