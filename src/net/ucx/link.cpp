// The UCX plug-in. net/ucx_plugin.hpp has the contract.

#include <ucp/api/ucp.h>

#include <array>
#include <cstring>
#include <map>
#include <mutex>

#include "base/clock.hpp"
#include "base/host.hpp"
#include "base/text.hpp"
#include "net/ucx_plugin.hpp"

namespace perdure::net {
namespace {

Status check(ucs_status_t status, std::string_view action) {
  if (status == UCS_OK) return {};
  return make_error(ErrorKind::io, "UCX cannot {}: {}", action,
                    lower_case(ucs_status_string(status)));
}

/// Otherwise UCX's TCP transport waits in connect() for a silent peer, for minutes.
Status connect_without_blocking(ucp_config_t* config) {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned release = 0;
  ucp_get_version(&major, &minor, &release);
  const char* const name = major == 1 && minor < 17 ? "CONN_NB" : "TCP_CONN_NB";
  return check(ucp_config_modify(config, name, "y"), "be set up");
}

/// Apart from the application's, so its settings are not changed. Over RDMA it leaves out UCX's TCP
/// transport, whose ports are open to anyone, and shared memory, which can't report a dead peer.
Result<ucp_context_h> make_context(const std::string& interface) {
  ucp_config_t* config = nullptr;
  PERDURE_TRY(check(ucp_config_read(nullptr, nullptr, &config), "read its variables"));
  const std::unique_ptr<ucp_config_t, void (*)(ucp_config_t*)> owner(config, ucp_config_release);
  PERDURE_TRY(
      check(ucp_config_modify(config, "TLS", interface.empty() ? "rc" : "tcp"), "be set up"));
  if (!interface.empty()) {
    PERDURE_TRY(check(ucp_config_modify(config, "NET_DEVICES", interface.c_str()), "be set up"));
    PERDURE_TRY(connect_without_blocking(config));
  }
  ucp_params_t params{};
  params.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_MT_WORKERS_SHARED;
  params.features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP;
  params.mt_workers_shared = 1;
  ucp_context_h context = nullptr;
  PERDURE_TRY(check(ucp_init(&params, config, &context),
                    "use " + (interface.empty() ? "RDMA" : interface)));
  return context;
}

/// Opening devices is slow, so a context lasts as long as the process.
Result<ucp_context_h> context_for(const std::string& interface) {
  static std::mutex mutex;
  static auto* const contexts = new std::map<std::string, ucp_context_h>;
  const std::lock_guard lock(mutex);
  ucp_context_h& context = (*contexts)[interface];
  if (context == nullptr) {
    PERDURE_ASSIGN(context, make_context(interface));
  }
  return context;
}

/// Each has a worker of its own: destroying that is the one sure way to make UCX let go of a buffer
/// whose peer has frozen.
class UcxLink final : public BulkLink {
 public:
  UcxLink() = default;
  UcxLink(const UcxLink&) = delete;
  UcxLink& operator=(const UcxLink&) = delete;
  ~UcxLink() override { close(); }

  Status open(ucp_context_h context) {
    ucp_worker_params_t params{};
    params.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
    params.thread_mode = UCS_THREAD_MODE_SERIALIZED;
    PERDURE_TRY(check(ucp_worker_create(context, &params, &worker_), "make a worker"));
    PERDURE_TRY(check(ucp_worker_get_efd(worker_, &events_), "wait for events"));
    ucp_address_t* address = nullptr;
    std::size_t size = 0;
    PERDURE_TRY(check(ucp_worker_get_address(worker_, &address, &size), "tell its address"));
    invitation_.resize(sizeof own_tag_ + size);
    std::memcpy(invitation_.data(), &own_tag_, sizeof own_tag_);
    std::memcpy(&invitation_[sizeof own_tag_], address, size);
    ucp_worker_release_address(worker_, address);
    return {};
  }

  ByteView invitation() const override { return invitation_; }

  Status join(ByteView invitation) override {
    if (invitation.size() <= sizeof peer_tag_) return Error{ErrorKind::io, "it has no UCX address"};
    std::memcpy(&peer_tag_, invitation.data(), sizeof peer_tag_);
    ucp_ep_params_t params{};
    params.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                        UCP_EP_PARAM_FIELD_ERR_HANDLER;
    params.address = reinterpret_cast<const ucp_address_t*>(&invitation[sizeof peer_tag_]);
    params.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    params.err_handler.arg = this;
    params.err_handler.cb = [](void* link, ucp_ep_h, ucs_status_t status) {
      static_cast<UcxLink*>(link)->peer_state_ = status;
    };
    return check(ucp_ep_create(worker_, &params, &endpoint_), "reach it");
  }

  // UCX calls a send complete once the buffer is free, and moves it on only while it is called. So
  // each piece gets a receipt, which also keeps a sender from running ahead.
  Status send(ByteView piece, const Pause& pause) override {
    PERDURE_TRY(check(peer_state_, "send"));
    requests_ = {start_receive({}, receipt_tag(own_tag_)), start_send(piece, peer_tag_)};
    return finish(pause);
  }

  Status receive(MutableBytes piece, const Pause& pause) override {
    PERDURE_TRY(check(peer_state_, "receive"));
    requests_ = {start_receive(piece, own_tag_), nullptr};
    PERDURE_TRY(finish(pause));
    requests_ = {start_send({}, receipt_tag(peer_tag_)), nullptr};
    return finish(pause);
  }

 private:
  static ucp_tag_t receipt_tag(ucp_tag_t tag) { return tag + 1; }

  static ucs_status_t state_of(void* request) {
    return UCS_PTR_IS_PTR(request) ? ucp_request_check_status(request) : UCS_PTR_STATUS(request);
  }

  void* start_send(ByteView piece, ucp_tag_t tag) {
    const ucp_request_param_t params{};
    return ucp_tag_send_nbx(endpoint_, piece.data(), piece.size(), tag, &params);
  }

  void* start_receive(MutableBytes piece, ucp_tag_t tag) {
    const ucp_request_param_t params{};
    return ucp_tag_recv_nbx(worker_, piece.data(), piece.size(), tag, ~ucp_tag_t{0}, &params);
  }

  /// The first error of the requests, or else whether any is in progress.
  ucs_status_t state() const {
    ucs_status_t all = UCS_OK;
    for (void* const request : requests_) {
      const ucs_status_t one = state_of(request);
      if (UCS_STATUS_IS_ERR(one)) return one;
      if (one == UCS_INPROGRESS) all = one;
    }
    return all;
  }

  Status finish(const Pause& pause) {
    Status status;
    while (status.ok() && state() == UCS_INPROGRESS) {
      const bool has_moved = ucp_worker_progress(worker_) != 0;
      if (state() != UCS_INPROGRESS) break;
      if (!has_moved) status = check(peer_state_, "reach it");
      if (status.ok())
        status = pause(!has_moved && ucp_worker_arm(worker_) == UCS_OK ? events_ : -1);
    }
    if (status.ok()) status = check(state(), "reach it");
    if (status.ok()) {
      free_requests();
    } else {
      close();
    }
    return status;
  }

  void free_requests() {
    for (void*& request : requests_) {
      if (UCS_PTR_IS_PTR(request)) ucp_request_free(request);
      request = nullptr;
    }
  }

  void close() {
    if (worker_ == nullptr) return;
    for (void* const request : requests_) {
      if (state_of(request) == UCS_INPROGRESS) ucp_request_cancel(worker_, request);
    }
    ucp_request_param_t params{};
    params.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    params.flags = UCP_EP_CLOSE_FLAG_FORCE;
    void* const closing = endpoint_ == nullptr ? nullptr : ucp_ep_close_nbx(endpoint_, &params);
    const auto is_busy = [&] {
      return ucp_worker_progress(worker_) != 0 || state_of(closing) == UCS_INPROGRESS ||
             state_of(requests_[0]) == UCS_INPROGRESS || state_of(requests_[1]) == UCS_INPROGRESS;
    };
    const Instant deadline = real_clock().now() + std::chrono::seconds(1);
    while (is_busy() && real_clock().now() < deadline)
      real_clock().sleep(std::chrono::microseconds(50));
    if (UCS_PTR_IS_PTR(closing)) ucp_request_free(closing);
    free_requests();
    discard_unread();
    ucp_worker_destroy(std::exchange(worker_, nullptr));
    peer_state_ = UCS_ERR_NOT_CONNECTED;
  }

  /// UCX prints a warning for each message that is left.
  void discard_unread() {
    ucp_tag_recv_info_t info{};
    const ucp_request_param_t params{};
    while (auto* const message = ucp_tag_probe_nb(worker_, 0, 0, 1, &info)) {
      void* const request = ucp_tag_msg_recv_nbx(worker_, nullptr, 0, message, &params);
      if (UCS_PTR_IS_PTR(request)) ucp_request_free(request);
    }
  }

  ucp_worker_h worker_ = nullptr;
  ucp_ep_h endpoint_ = nullptr;
  int events_ = -1;  ///< The worker owns it.
  ucs_status_t peer_state_ = UCS_OK;
  const ucp_tag_t own_tag_ = random_id();
  ucp_tag_t peer_tag_ = 0;
  Bytes invitation_;
  std::array<void*, 2> requests_{};
};

OpenedLink open_link(const std::string& interface) {
  PERDURE_ASSIGN(ucp_context_h context, context_for(interface));
  auto link = std::make_unique<UcxLink>();
  PERDURE_TRY(link->open(context));
  return link;
}

}  // namespace
}  // namespace perdure::net

extern "C" {

[[gnu::visibility("default")]] const char* perdure_ucx_release() noexcept {
  return perdure::net::ucx_plugin_release;
}

[[gnu::visibility("default")]] void perdure_ucx_open(const char* interface,
                                                     perdure::net::OpenedLink* opened) noexcept {
  *opened = perdure::without_exceptions([&] { return perdure::net::open_link(interface); });
}
}
