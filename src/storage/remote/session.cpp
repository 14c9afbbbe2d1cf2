#include "storage/remote/session.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/host.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "net/address.hpp"
#include "storage/remote/url.hpp"

namespace perdure::remote {
namespace {

constexpr std::size_t most_idle_channels = 16;
constexpr std::uint32_t most_hops = 1000;

Error lease_has_lapsed(const SessionOptions& options) {
  return make_error(ErrorKind::denied,
                    "the lease on pool {} has lapsed, since this process was silent for over {}; "
                    "`?lease=` in the URL sets that time",
                    options.address, format_duration(options.term));
}

Error forked_use() {
  return {ErrorKind::wrong_state,
          "a pool that was opened before a fork can't be used by the child"};
}

}  // namespace

Result<std::unique_ptr<net::Channel>> dial_pool(const SessionOptions& options) {
  std::vector<std::string> endpoints{options.address};
  if (!net::Endpoint::parse(options.address)) {
    const std::size_t colon = options.address.rfind(':');
    const auto port = whole_number<std::uint16_t>(options.address.substr(colon + 1));
    endpoints.clear();
    for (const net::IpAddress& host : net::look_up_host(options.address.substr(0, colon))) {
      endpoints.push_back(net::Endpoint{host, port.value_or(0)}.text());
    }
  }
  Error failure =
      make_error(ErrorKind::io, "cannot connect to {}: the host is unknown", options.address);
  for (const std::string& endpoint : endpoints) {
    auto channel = options.network->connect(endpoint, options.connection);
    if (channel.ok()) return channel;
    failure = channel.error();
    if (failure.kind == ErrorKind::denied) {
      return make_error(ErrorKind::denied, "pool {} refuses the secret in {}", options.address,
                        token_variable);
    }
    if (failure.kind == ErrorKind::timeout) break;
  }
  return failure;
}

Session::Session(SessionOptions options)
    : lease_(random_id()),
      process_(::getpid()),
      timeout_(options.connection.patience),
      heard_(real_clock().now()),
      options_(std::move(options)) {}

Result<std::shared_ptr<Session>> Session::open(SessionOptions options) {
  std::shared_ptr<Session> session(new Session(std::move(options)));
  Pending first;
  PERDURE_TRY(session->take_channel(first, /*is_new=*/true));
  session->give_back(first);
  return session;
}

bool Session::is_forked() const { return ::getpid() != process_; }

std::string Session::address() const {
  if (is_forked()) return "";
  const std::lock_guard lock(mutex_);
  return options_.address;
}

Error Session::cause() const {
  if (is_forked()) return forked_use();
  const std::lock_guard lock(mutex_);
  return cause_;
}

void Session::end(const Error& cause) {
  if (is_forked()) return;
  const std::lock_guard lock(mutex_);
  if (has_ended_) return;
  cause_ = cause;
  has_ended_ = true;
  for (const auto& known : all_) {
    if (const auto channel = known.lock()) channel->interrupt();
  }
  idle_.clear();
  freed_.notify_all();
}

/// Gives the address at which to try again, if the name has moved.
Result<std::optional<std::string>> Session::greet(net::Channel& channel, bool is_new) {
  std::unique_lock lock(mutex_);
  const SessionOptions options = options_;
  lock.unlock();
  Encoder hello;
  encode(hello, Hello{options.name, lease_, options.term, is_new, is_new ? options.replaced : 0});
  for (;;) {
    PERDURE_TRY(send_message(channel, {static_cast<std::uint32_t>(Op::hello)}, hello.bytes()));
    PERDURE_ASSIGN(const Message reply, receive_message(channel, timeout_));
    Decoder in(reply.fields);
    switch (static_cast<Answer>(reply.header.code)) {
      case Answer::moving:
        continue;
      case Answer::moved:
        return std::optional(in.text());
      case Answer::lapsed:
        return lease_has_lapsed(options);
      case Answer::failed:
        return in.error().within("pool " + options.address);
      default:
        const Welcome welcome{in.fixed64(), in.fixed64()};
        PERDURE_TRY(check_decoded(in));
        pool_id_ = welcome.pool;
        is_near_ = welcome.loopback != 0 && welcome.loopback == net::loopback_id();
        return std::optional<std::string>();
    }
  }
}

Status Session::take_channel(Pending& pending, bool is_new) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (has_ended_) return cause_;
    pending.hops = hops_;
    if (!idle_.empty()) {
      pending.channel = std::move(idle_.back());
      idle_.pop_back();
      return {};
    }
    const SessionOptions options = options_;
    lock.unlock();

    auto dialled = dial_pool(options);
    if (!dialled.ok()) {
      if (await_idle_channel(pending.hops)) continue;
      return dialled.error();
    }
    const std::shared_ptr<net::Channel> channel = *std::move(dialled);
    PERDURE_ASSIGN(const auto elsewhere, greet(*channel, is_new));
    if (elsewhere) {
      PERDURE_TRY(follow(pending.hops, *elsewhere));
      continue;
    }
    lock.lock();
    if (has_ended_) return cause_;
    std::erase_if(all_, [](const auto& known) { return known.expired(); });
    all_.push_back(channel);
    pending.channel = channel;
    return {};
  }
}

/// For when there can't be one more, as for lack of descriptors. Nothing has been sent, so the
/// session is as good as those that are in use. False if there is no point in trying again.
bool Session::await_idle_channel(std::uint32_t hops) {
  std::unique_lock lock(mutex_);
  const auto is_worth_a_try = [&] { return has_ended_ || hops_ != hops || !idle_.empty(); };
  if (std::ranges::all_of(all_, [](const auto& known) { return known.expired(); })) {
    return is_worth_a_try();
  }
  return freed_.wait_for(lock, timeout_, is_worth_a_try);
}

void Session::give_back(Pending& pending) {
  heard_ = real_clock().now();
  const std::lock_guard lock(mutex_);
  if (!has_ended_ && pending.hops == hops_ && idle_.size() < most_idle_channels) {
    idle_.push_back(std::move(pending.channel));
    freed_.notify_all();
  }
}

Status Session::follow(std::uint32_t from_hops, const std::string& address) {
  PERDURE_ASSIGN(std::string checked, parse_pool_address(address));
  const std::lock_guard lock(mutex_);
  if (from_hops != hops_) return {};
  if (hops_ == most_hops) {
    return make_error(ErrorKind::io, "pool {} is drained to one that leads back to it", checked);
  }
  options_.address = std::move(checked);
  idle_.clear();
  is_near_ = false;
  ++hops_;
  freed_.notify_all();
  return {};
}

void Session::send(Pending& pending) {
  const Request& request = *pending.request;
  Status sent = pending.channel ? Status{} : take_channel(pending, /*is_new=*/false);
  if (sent.ok()) {
    const Header header{static_cast<std::uint32_t>(request.op),
                        0,
                        request.handle,
                        request.offset,
                        request.size,
                        pending.released};
    sent = send_message(*pending.channel, header, request.fields, request.data);
  }
  pending.sent = real_clock().now();
  if (sent.ok()) return;
  end(sent.error());
  pending.channel.reset();
}

Session::Pending Session::start(const Request& request) {
  Pending pending{&request};
  if (is_forked()) return pending;
  pending.released = unwanted_.exchange(0);
  send(pending);
  return pending;
}

Result<Message> Session::receive(const Pending& pending) const {
  // Pools that were asked together and are all silent then cost one timeout, and not one each.
  const Duration waited = real_clock().now() - pending.sent;
  const Duration wait =
      waited < timeout_ / 16 ? timeout_ : std::max(timeout_ - waited, timeout_ / 4);
  PERDURE_ASSIGN(Message reply, receive_message(*pending.channel, wait));
  const bool is_done = reply.header.code == static_cast<std::uint32_t>(Answer::done);
  const MutableBytes into = is_done ? pending.request->into : MutableBytes{};
  if (reply.data_size != into.size() ||
      reply.header.code > static_cast<std::uint32_t>(Answer::moved)) {
    return make_error(ErrorKind::io, "pool {} has sent a malformed reply", address());
  }
  PERDURE_TRY(pending.channel->read(into));
  return reply;
}

Result<Message> Session::finish(Pending pending) {
  while (pending.channel) {
    Result<Message> reply = receive(pending);
    if (!reply.ok()) {
      end(reply.error());
      break;
    }
    Decoder in(reply->fields);
    switch (static_cast<Answer>(reply->header.code)) {
      case Answer::done:
        give_back(pending);
        return reply;
      case Answer::failed:
        give_back(pending);
        return in.error().within("pool " + address());
      case Answer::lapsed: {
        std::unique_lock lock(mutex_);
        const Error lapsed = lease_has_lapsed(options_);
        lock.unlock();
        end(lapsed);
        return cause();
      }
      case Answer::moved:
        pending.channel.reset();
        if (const Status moved = follow(pending.hops, in.text()); !moved.ok()) end(moved.error());
        break;
      case Answer::moving:
        heard_ = real_clock().now();
        break;
    }
    send(pending);
  }
  return cause();
}

void Session::release(std::uint64_t handle) {
  if (handle == 0 || is_forked()) return;
  const Request nothing;
  Pending pending{&nothing, handle};
  send(pending);
  // If this fails, the lease has ended, and the handle with it.
  [[maybe_unused]] const auto reply = finish(std::move(pending));
}

void Session::release_soon(std::uint64_t handle) {
  if (handle != 0) release(unwanted_.exchange(handle));
}

namespace {

template <class RequestAt>
std::vector<Result<Message>> call_together(const Sessions& sessions, const RequestAt& request_at) {
  std::vector<Session::Pending> pending(sessions.size());
  std::vector<Result<Message>> replies;
  replies.reserve(sessions.size());
  for (std::size_t index = 0; index < sessions.size(); ++index) {
    if (sessions[index]) pending[index] = sessions[index]->start(request_at(index));
  }
  for (std::size_t index = 0; index < sessions.size(); ++index) {
    replies.push_back(sessions[index] ? sessions[index]->finish(std::move(pending[index]))
                                      : Error{ErrorKind::not_found});
  }
  return replies;
}

}  // namespace

std::vector<Result<Message>> call_each(const Sessions& sessions,
                                       const std::vector<Request>& requests) {
  return call_together(sessions, [&](std::size_t at) -> const Request& { return requests[at]; });
}

std::vector<Result<Message>> call_all(const Sessions& sessions, const Request& request) {
  return call_together(sessions, [&](std::size_t) -> const Request& { return request; });
}

}  // namespace perdure::remote
