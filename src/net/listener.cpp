#include "net/listener.hpp"

#include <sys/eventfd.h>

#include <cerrno>
#include <list>

#include "base/log.hpp"
#include "base/threads.hpp"
#include "net/gate.hpp"

namespace perdure::net {
namespace {

class SocketListener final : public Listener {
 public:
  SocketListener(Descriptor listening, Descriptor wake, const Credentials& credentials,
                 Duration patience, SocketHandler handler, std::size_t capacity)
      : address_(credentials.address),
        patience_(patience),
        handler_(std::move(handler)),
        capacity_(capacity),
        wake_(std::move(wake)),
        gate_(std::in_place, std::move(listening), credentials, patience),
        thread_(start_thread("perdure-listen", [this] { run(); })) {}

  ~SocketListener() override {
    stopping_ = true;
    ::eventfd_write(wake_.get(), 1);
    thread_.join();
    gate_.reset();
    for (const Served& served : served_) {
      if (const auto socket = served.socket.lock()) socket->interrupt();
    }
    served_.clear();
  }

  const std::string& address() const override { return address_; }

 private:
  struct Served {
    std::weak_ptr<Socket> socket;  ///< Its thread owns it, so that it closes when that ends.
    std::jthread thread;
  };

  void run() {
    while (!stopping_) {
      try {
        for (Arrival& arrival : gate_->wait(wake_.get())) admit(std::move(arrival));
      } catch (const std::exception&) {
        // Out of memory or threads. The callers that were dropped are told by a reset.
        real_clock().sleep(std::chrono::milliseconds(100));
      }
    }
  }

  void admit(Arrival arrival) {
    served_.remove_if([](const Served& served) { return served.socket.expired(); });
    if (served_.size() >= capacity_) return;
    auto socket = std::make_shared<Socket>(std::move(arrival.socket), patience_);
    if (!socket->write(std::array{ByteView(arrival.welcome.bytes)}).ok()) return;
    reset_on_close(socket->descriptor(), false);
    Served& served = served_.emplace_back(Served{socket});
    served.thread = start_thread(
        "perdure-peer", [this, socket, peer = arrival.peer, offer = arrival.welcome.caller] {
          try {
            handler_(socket, peer, offer);
          } catch (...) {
            log_error(error_from_exception().within("cannot serve " + peer).message);
          }
        });
  }

  const std::string address_;
  const Duration patience_;
  const SocketHandler handler_;
  const std::size_t capacity_;
  const Descriptor wake_;
  std::atomic<bool> stopping_ = false;
  // These two are `thread_`'s, until it is joined.
  std::optional<Gate> gate_;
  std::list<Served> served_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<Listener>> start_listener(const ListenPlan& plan, const Options& options,
                                                 Offer offer, SocketHandler handler,
                                                 std::size_t capacity) {
  PERDURE_ASSIGN(Descriptor listening, open_listening_socket(plan));
  PERDURE_ASSIGN(const Endpoint bound, local_endpoint(listening.get()));
  const Credentials credentials{options.secret, Endpoint{plan.advertised, bound.port}.text(),
                                offer};
  Descriptor wake(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!wake.valid()) return system_failure("listen on", credentials.address, errno);
  return std::make_unique<SocketListener>(std::move(listening), std::move(wake), credentials,
                                          options.patience, std::move(handler), capacity);
}

}  // namespace perdure::net
