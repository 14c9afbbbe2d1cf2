#include "fiber_network.hpp"

#include <algorithm>
#include <list>

#include "fiber.hpp"

namespace perdure {
namespace {

class ChannelEnd : public net::Channel {
 public:
  /// `wait` lets the other end run.
  ChannelEnd(Work& work, ChannelEnd* other, std::function<void()> wait)
      : work_(work), other_(other), wait_(std::move(wait)) {
    ++work_[connections];
  }

  Status send(ByteView head, ByteView body) override {
    Bytes& message = other_->inbox_.emplace_back(head.size() + body.size());
    std::ranges::copy(body, std::ranges::copy(head, message.begin()).out);
    ++work_[messages];
    ++other_->work_[messages];
    return {};
  }

  Result<std::uint64_t> next_message(std::uint64_t /*most*/, Duration /*wait*/) override {
    if (inbox_.empty() && !is_closed_) wait_();
    if (inbox_.empty()) return Error{ErrorKind::io, "the peer has no more to say"};
    message_ = std::move(inbox_.front());
    inbox_.pop_front();
    unread_ = message_;
    return unread_.size();
  }

  Status read(MutableBytes into) override {
    std::ranges::copy(unread_.first(into.size()), into.begin());
    unread_ = unread_.subspan(into.size());
    return {};
  }

  void interrupt() override { is_closed_ = true; }

 private:
  Work& work_;
  ChannelEnd* other_;
  std::function<void()> wait_;
  std::list<Bytes> inbox_;
  Bytes message_;
  ByteView unread_;
  bool is_closed_ = false;
};

/// The client's end, which owns the server's.
class ClientEnd final : public ChannelEnd {
 public:
  ClientEnd(Work& work, const FiberNetwork::Server& server)
      : ChannelEnd(work, &server_end_, [this] { server_.resume(); }),
        server_end_(*server.work, this, [this] { server_.yield(); }),
        server_([this, handler = server.handler] { handler(server_end_); }) {}
  ~ClientEnd() override {
    server_end_.interrupt();
    server_.resume();
  }
  ClientEnd(const ClientEnd&) = delete;
  ClientEnd& operator=(const ClientEnd&) = delete;

 private:
  ChannelEnd server_end_;
  Fiber server_;
};

class FiberListener final : public net::Listener {
 public:
  FiberListener(FiberNetwork::Servers& servers, std::string address)
      : servers_(servers), address_(std::move(address)) {}
  ~FiberListener() override { servers_.erase(address_); }
  FiberListener(const FiberListener&) = delete;
  FiberListener& operator=(const FiberListener&) = delete;

  const std::string& address() const override { return address_; }

 private:
  FiberNetwork::Servers& servers_;
  std::string address_;
};

}  // namespace

Result<std::unique_ptr<net::Listener>> FiberNetwork::listen(const std::string& /*where*/,
                                                            const net::Options& /*options*/,
                                                            net::Handler handler) {
  servers_[address_] = {std::move(handler), &work_};
  return std::make_unique<FiberListener>(servers_, address_);
}

Result<std::unique_ptr<net::Channel>> FiberNetwork::connect(const std::string& address,
                                                            const net::Options& /*options*/) {
  const auto server = servers_.find(address);
  if (server == servers_.end()) return make_error(ErrorKind::io, "nothing listens at {}", address);
  return std::make_unique<ClientEnd>(work_, server->second);
}

}  // namespace perdure
