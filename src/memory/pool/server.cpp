#include "memory/pool/server.hpp"

#include "base/threads.hpp"
#include "memory/pool/visit.hpp"
#include "net/listen_plan.hpp"

namespace perdure::pool {
namespace {

constexpr Duration tick = std::chrono::milliseconds(25);

Result<std::unique_ptr<net::Listener>> listen_exactly(net::Network& network,
                                                      const ServerOptions& options,
                                                      const net::Handler& handler) {
  PERDURE_ASSIGN(const net::ListenPlan plan, net::plan_listening(options.listen));
  // It is a client's lease that says how long it may be silent, even within a message.
  net::Options patient = options.network;
  patient.patience = std::chrono::hours(24 * 365);
  PERDURE_ASSIGN(auto listener, network.listen(options.listen, patient, handler));
  // A job's listener would take the next port, but a pool's clients know only this one.
  if (plan.port == 0 || listener->address().ends_with(fmt::format(":{}", plan.port))) {
    return listener;
  }
  return make_error(ErrorKind::busy, "cannot listen on {}: the port is in use", options.listen);
}

class RunningServer final : public Server {
 public:
  RunningServer(const ServerOptions& options, net::Network& network,
                std::unique_ptr<Backing> backing)
      : holdings_(options, network, std::move(backing)) {}

  ~RunningServer() override {
    holdings_.stopping = true;
    listener_.reset();
    const std::lock_guard lock(holdings_.mutex);
    stopped_.notify_all();
  }

  Status start() {
    const ServerOptions& options = holdings_.options;
    PERDURE_TRY(holdings_.arena.resize(options.size != 0 ? options.size
                                                         : holdings_.arena.backing().span().size));
    keeper_ = start_thread("perdure-pool", [this] { keep_house(); });
    const auto serve = [this](net::Channel& one) { serve_visit(holdings_, one); };
    PERDURE_ASSIGN(listener_, listen_exactly(holdings_.network, options, serve));
    return {};
  }

  const std::string& address() const override { return listener_->address(); }

  remote::PoolStatus status() override {
    const std::lock_guard lock(holdings_.mutex);
    return holdings_.status();
  }

  void reshape(const Shape& shape) override {
    if (holdings_.shaper) holdings_.shaper->reshape(shape);
  }

 private:
  void keep_house() {
    for (Instant last = real_clock().now(); !holdings_.stopping;) {
      const bool is_busy = holdings_.arena.tidy();
      std::unique_lock lock(holdings_.mutex);
      if (!is_busy) stopped_.wait_for(lock, tick, [&] { return holdings_.stopping.load(); });
      const Instant now = real_clock().now();
      if (now - last < tick) continue;
      // While this process was stopped it heard nobody, which mustn't cost anyone their lease.
      holdings_.pass_time(std::min(now - std::exchange(last, now), 2 * tick));
    }
  }

  Holdings holdings_;
  std::condition_variable stopped_;
  std::jthread keeper_;
  std::unique_ptr<net::Listener> listener_;
};

}  // namespace

Result<std::unique_ptr<Server>> start_server(const ServerOptions& options, net::Network& network) {
  return without_exceptions([&]() -> Result<std::unique_ptr<Server>> {
    // A mistake in the address must show before anything is taken or destroyed.
    PERDURE_TRY(net::plan_listening(options.listen));
    if (options.source.overwrites) {
      PERDURE_TRY(listen_exactly(network, options, [](net::Channel& /*unserved*/) {}));
    }
    PERDURE_ASSIGN(auto backing, Backing::open(options.source, options.size));
    auto server = std::make_unique<RunningServer>(options, network, std::move(backing));
    PERDURE_TRY(server->start());
    return server;
  });
}

}  // namespace perdure::pool
