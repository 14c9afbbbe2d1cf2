#include "memory/pool/visit.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include "memory/pool/drain.hpp"
#include "storage/remote/url.hpp"

namespace perdure::pool {
namespace {

using remote::Answer;
using remote::Message;
using remote::Op;

constexpr Duration longest_idle = std::chrono::hours(24 * 365);
/// Before a client that waits for a move hears that the pool is still at work.
constexpr Duration moving_wait = std::chrono::milliseconds(50);

Reply reply_of(Answer answer) { return {{static_cast<std::uint32_t>(answer)}}; }

Reply reply_of(Result<Reply> result) {
  if (result.ok()) return *std::move(result);
  Reply reply = reply_of(Answer::failed);
  reply.fields.error(result.error());
  return reply;
}

Status check_range(const Segment& segment, const remote::Header& header, bool may_grow) {
  const std::uint64_t size = segment.size();
  if (header.size <= remote::most_data_bytes && header.offset <= size &&
      (may_grow || header.size <= size - header.offset)) {
    return {};
  }
  return make_error(ErrorKind::invalid_argument, "{} bytes at {} are too many, or not within {}",
                    header.size, header.offset, size);
}

class Visit {
 public:
  Visit(Holdings& holdings, net::Channel& channel)
      : holdings_(holdings), channel_(channel), connection_{channel} {}
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

  ~Visit() {
    if (!tenant_) return;
    const std::lock_guard lock(holdings_.mutex);
    const auto lease = tenant_->leases.find(lease_);
    if (lease != tenant_->leases.end() && std::erase(lease->second.connections, &connection_) > 0 &&
        lease->second.connections.empty()) {
      tenant_->end_lease(lease_);
    }
    tenant_.reset();
  }

  /// An error ends the connection.
  Status serve_one() {
    PERDURE_ASSIGN(request_,
                   remote::receive_message(
                       channel_, is_greeted_ ? longest_idle : holdings_.options.network.patience));
    const auto op = static_cast<Op>(request_.header.code);
    const bool writes = op == Op::write || (op == Op::commit && request_.data_size > 0);
    if (request_.data_size != (writes || op == Op::work ? request_.header.size : 0)) {
      return Error{ErrorKind::io, "the sizes in a message don't add up"};
    }
    if (!is_greeted_) return send(reply_of(hello()));
    if (op >= Op::status && op <= Op::drain) return send(reply_of(control(op)));
    if (!tenant_) return send(reply_of(Error{ErrorKind::wrong_state, "that takes a lease"}));
    if (op == Op::read || writes || op == Op::work) {
      connection_.is_transferring = true;
      Status sent = op == Op::read ? read() : writes ? write(op) : work();
      connection_.is_transferring = false;
      return sent;
    }
    return send(reply_of(op == Op::allocate ? allocate() : other()));
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  Status send(const Reply& reply, ByteView data = {}) {
    Bytes unwanted(std::exchange(request_.data_size, 0));
    PERDURE_TRY(channel_.read(unwanted));
    return remote::send_message(channel_, reply.header, reply.fields.bytes(), data);
  }

  /// The reply for a client whose name isn't here just now.
  std::optional<Reply> redirect(Lock& lock, const Tenant& tenant) {
    const auto is_moving = [&] {
      return tenant.place == Tenant::Place::leaving ||
             (tenant.place == Tenant::Place::arriving && tenant.mover != lease_);
    };
    if (is_moving() && !holdings_.moved.wait_for(lock, moving_wait, [&] { return !is_moving(); })) {
      return reply_of(Answer::moving);
    }
    if (tenant.place != Tenant::Place::left) return std::nullopt;
    Reply reply = reply_of(Answer::moved);
    reply.fields.text(tenant.moved_to);
    return reply;
  }

  /// The same, or for one whose lease has lapsed. Otherwise it renews that.
  std::optional<Reply> turn_away(Lock& lock) {
    if (auto elsewhere = redirect(lock, *tenant_)) return elsewhere;
    const auto lease = tenant_->leases.find(lease_);
    if (lease == tenant_->leases.end()) return reply_of(Answer::lapsed);
    lease->second.silence = {};
    tenant_->release(lease_, std::exchange(request_.header.released, 0));
    return std::nullopt;
  }

  Result<Reply> hello() {
    Decoder in(request_.fields);
    const remote::Hello hello = remote::decode_hello(in);
    in.require(request_.header.code == static_cast<std::uint32_t>(Op::hello));
    PERDURE_TRY(remote::check_decoded(in));
    if (!hello.name.empty()) {
      PERDURE_TRY(remote::check_tenant_name(hello.name));
      Lock lock(holdings_.mutex);
      const std::shared_ptr<Tenant> tenant = holdings_.tenant(hello.name);
      lease_ = hello.lease;
      if (auto elsewhere = redirect(lock, *tenant)) return *std::move(elsewhere);
      if (!hello.is_new && !tenant->leases.contains(lease_)) return reply_of(Answer::lapsed);
      if (hello.replaced != 0) tenant->end_lease(hello.replaced);
      tenant->leases.try_emplace(lease_, Lease{hello.term})
          .first->second.connections.push_back(&connection_);
      tenant_ = tenant;
    }
    is_greeted_ = true;
    Reply reply;
    reply.fields.fixed64(holdings_.id);
    reply.fields.fixed64(holdings_.shaper ? 0 : net::loopback_id());
    return reply;
  }

  Result<Reply> control(Op op) {
    Decoder in(request_.fields);
    Reply reply;
    if (op == Op::resize) {
      PERDURE_TRY(holdings_.arena.resize(request_.header.size));
    } else if (op == Op::drain) {
      const std::string target = in.text();
      PERDURE_TRY(remote::check_decoded(in));
      PERDURE_TRY(begin_drain(holdings_, target));
    } else if (op == Op::set_quota) {
      const std::string name = in.text();
      const std::optional<std::uint64_t> quota = in.optional_number();
      PERDURE_TRY(remote::check_decoded(in));
      PERDURE_TRY(remote::check_tenant_name(name));
      const Lock lock(holdings_.mutex);
      const std::shared_ptr<Tenant> tenant = holdings_.tenant(name);
      if (tenant->place != Tenant::Place::here) {
        return make_error(ErrorKind::wrong_state, "{} is being moved, or has been", name);
      }
      tenant->own_quota = quota;
      holdings_.apply_quota(*tenant);
    } else {
      const Lock lock(holdings_.mutex);
      encode(reply.fields, holdings_.status());
    }
    return reply;
  }

  Result<Reply> other() {
    Lock lock(holdings_.mutex);
    if (auto away = turn_away(lock)) return *std::move(away);
    return answer_request({holdings_, *tenant_, lease_, tenant_->leases.at(lease_), request_.header,
                           Decoder(request_.fields)});
  }

  /// The slow part of a request is done without the lock, and counts only if the name is still
  /// here afterwards. A drain that began meanwhile may have missed it, so the client asks again.
  Result<Reply> conclude(std::uint64_t number, const Handle& handle) {
    Lock lock(holdings_.mutex);
    if (auto away = turn_away(lock)) return *std::move(away);
    Reply reply;
    reply.header.handle = number;
    if (number != 0) return reply;
    PERDURE_ASSIGN(reply.header.handle, tenant_->leases.at(lease_).add(handle));
    return reply;
  }

  /// The same for a commit that has brought data. Without a handle, that was all of its upload.
  Result<Reply> conclude_commit(const Handle& handle) {
    Lock lock(holdings_.mutex);
    if (auto away = turn_away(lock)) return *std::move(away);
    Lease& lease = tenant_->leases.at(lease_);
    remote::Header header = request_.header;
    const bool is_whole = header.handle == 0;
    if (is_whole) {
      PERDURE_ASSIGN(header.handle, lease.add(handle));
    }
    Result<Reply> reply =
        answer_request({holdings_, *tenant_, lease_, lease, header, Decoder(request_.fields)});
    if (is_whole) tenant_->release(lease_, header.handle);
    return reply;
  }

  Handle new_handle(Use use) const {
    return {std::make_shared<Segment>(holdings_.arena, tenant_->account), use};
  }

  Result<Reply> allocate() {
    Lock lock(holdings_.mutex);
    if (auto away = turn_away(lock)) return *std::move(away);
    tenant_->reap_grants();
    lock.unlock();
    if (!holdings_.arena.prepare(request_.header.size, moving_wait))
      return reply_of(Answer::moving);
    const Handle handle = new_handle(Use::memory);
    PERDURE_TRY(
        handle.segment->grow_to(std::min<std::uint64_t>(request_.header.size, 1ULL << 56U)));
    return conclude(0, handle);
  }

  void cross_link(std::atomic<std::uint64_t>& counter, std::uint64_t bytes) {
    counter += bytes;
    if (!holdings_.shaper) return;
    const Instant due = holdings_.shaper->book(bytes, real_clock().now());
    // In steps, since a pool that stops waits for this thread.
    while (!holdings_.stopping && real_clock().now() < due) {
      std::this_thread::sleep_until(std::min(due, real_clock().now() + moving_wait));
    }
  }

  Status read() {
    const remote::Header& asked = request_.header;
    Lock lock(holdings_.mutex);
    const std::optional<Reply> away = turn_away(lock);
    const auto handle = away ? Error{} : tenant_->leases.at(lease_).find(asked.handle);
    lock.unlock();
    if (away) return send(*away);
    const Status allowed =
        handle.ok() ? check_range(*handle->segment, asked, false) : handle.error();
    if (!allowed.ok()) return send(reply_of(allowed.error()));

    cross_link(holdings_.bytes_read, asked.size);
    Bytes joined;
    while (joined.size() < asked.size) {
      const ByteView run =
          handle->segment->run_at(asked.offset + joined.size(), asked.size - joined.size());
      if (run.size() == asked.size) return send({}, run);
      joined.insert(joined.end(), run.begin(), run.end());
    }
    return send({}, joined);
  }

  Status write(Op op) {
    const remote::Header& asked = request_.header;
    Lock lock(holdings_.mutex);
    const std::optional<Reply> away = turn_away(lock);
    const auto handle = away || asked.handle == 0 ? new_handle(Use::upload)
                                                  : tenant_->leases.at(lease_).find(asked.handle);
    lock.unlock();
    if (away) return send(*away);
    std::string trailer;
    const auto make_room = [&]() -> Status {
      PERDURE_TRY(handle);
      if (op == Op::commit) {
        Decoder in(request_.fields);
        trailer = remote::decode_commit(in).trailer;
        in.require(handle->use == Use::upload);
        PERDURE_TRY(remote::check_decoded(in));
      }
      if (handle->use == Use::object) return Error{ErrorKind::denied, "an object can't be changed"};
      PERDURE_TRY(check_range(*handle->segment, asked, handle->use == Use::upload));
      return handle->segment->grow_to(asked.offset + asked.size + trailer.size());
    };
    if (const Status room = make_room(); !room.ok()) return send(reply_of(room.error()));

    while (request_.data_size > 0) {
      const MutableBytes run = handle->segment->run_at(
          asked.offset + asked.size - request_.data_size, request_.data_size);
      PERDURE_TRY(channel_.read(run));
      request_.data_size -= run.size();
    }
    for (std::size_t done = 0; done < trailer.size();) {
      const MutableBytes run =
          handle->segment->run_at(asked.offset + asked.size + done, trailer.size() - done);
      done += trailer.copy(reinterpret_cast<char*>(run.data()), run.size(), done);
    }
    cross_link(holdings_.bytes_written, asked.size + trailer.size());
    return send(
        reply_of(op == Op::commit ? conclude_commit(*handle) : conclude(asked.handle, *handle)));
  }

  /// Gives this lease the name's workplace, or else the reply.
  std::optional<Reply> claim_work(std::shared_ptr<Workplace>& workplace) {
    Lock lock(holdings_.mutex);
    if (auto away = turn_away(lock)) return away;
    if (const Status free = tenant_->check_worker(lease_); !free.ok())
      return reply_of(free.error());
    tenant_->worker = lease_;
    if (!tenant_->workplace) {
      tenant_->workplace = std::make_shared<Workplace>(new_handle(Use::memory).segment);
    }
    workplace = tenant_->workplace;
    return std::nullopt;
  }

  Status work() {
    if (!holdings_.options.make_service) {
      return send(reply_of(Error{ErrorKind::unsupported, "it keeps no tables"}));
    }
    Bytes part(std::exchange(request_.data_size, 0));
    PERDURE_TRY(channel_.read(part));
    cross_link(holdings_.bytes_written, part.size());
    std::shared_ptr<Workplace> workplace;
    if (const auto refusal = claim_work(workplace)) return send(*refusal);
    const Lock entered = workplace->enter();
    // Meanwhile a drain may have begun, or this lease may have lapsed.
    std::shared_ptr<Workplace> present;
    if (const auto refusal = claim_work(present)) return send(*refusal);
    if (present != workplace) return send(reply_of(Answer::moving));

    auto answer = workplace->take(request_.header, std::move(part), holdings_.options.make_service);
    if (!answer.ok()) return send(reply_of(answer.error()));
    if (!answer->data.empty()) cross_link(holdings_.bytes_read, answer->data.size());
    return send({{}, std::move(answer->fields)}, answer->data);
  }

  Holdings& holdings_;
  net::Channel& channel_;
  Connection connection_;
  Message request_;
  bool is_greeted_ = false;
  std::shared_ptr<Tenant> tenant_;
  std::uint64_t lease_ = 0;
};

}  // namespace

void serve_visit(Holdings& holdings, net::Channel& channel) {
  // Some program has stalled for each answer, so this thread doesn't wait its turn as others do.
  const sched_param priority{};
  ::pthread_setschedparam(::pthread_self(), SCHED_OTHER, &priority);
  if (holdings.shaper) ::prctl(PR_SET_TIMERSLACK, 1UL);
  for (Visit visit(holdings, channel); visit.serve_one().ok();) {
  }
}

}  // namespace perdure::pool
