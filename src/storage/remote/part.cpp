#include "storage/remote/part.hpp"

#include "storage/remote/mapping.hpp"
#include "storage/remote/url.hpp"

namespace perdure::remote {
namespace {

bool transfer_directly(const Transfer& one) {
  const std::shared_ptr<Mapping> mapping = one.part->mapping();
  if (!mapping) return false;
  if (one.data.empty() ? mapping->read(one.offset, one.into)
                       : mapping->write(one.offset, one.data)) {
    return true;
  }
  one.part->drop_mapping();
  return false;
}

}  // namespace

Part::Part(std::shared_ptr<Session> session, std::uint64_t handle, Use use, bool may_map)
    : session_(std::move(session)), handle_(handle), use_(use), may_map_(may_map) {}

Part::~Part() {
  mapping_.reset();
  try {
    use_ == Use::object ? session_->release_soon(handle_) : session_->release(handle_);
  } catch (const std::bad_alloc&) {
    // It goes with the lease.
  }
}

std::shared_ptr<Mapping> Part::mapping() {
  if (!may_map_ || session_->is_forked()) return nullptr;
  const std::lock_guard lock(mutex_);
  if (!is_usable() || !session_->is_near()) {
    mapping_.reset();
  } else if (tried_at_hops_ != session_->hops()) {
    tried_at_hops_ = session_->hops();
    // Whatever keeps it from being mapped, the network still serves.
    mapping_ = Mapping::make(*session_, handle_, use_ == Use::memory).value_or(nullptr);
  }
  return mapping_;
}

void Part::drop_mapping() {
  const std::lock_guard lock(mutex_);
  mapping_.reset();
}

void transfer(std::span<Transfer> transfers) {
  struct Call {
    Transfer* transfer = nullptr;
    Request request;
    Session::Pending pending;
  };
  std::vector<Call> calls;
  for (Transfer& one : transfers) {
    if (transfer_directly(one)) continue;
    calls.push_back({&one,
                     {one.data.empty() ? Op::read : Op::write,
                      one.part->handle(),
                      one.offset,
                      one.data.size() + one.into.size(),
                      {},
                      one.data,
                      one.into}});
  }
  for (Call& call : calls) call.pending = call.transfer->part->session()->start(call.request);
  for (Call& call : calls) {
    Part& part = *call.transfer->part;
    const Result<Message> reply = part.session()->finish(std::move(call.pending));
    call.transfer->outcome = status_of(reply);
    if (reply.ok() && part.handle() == 0) part.set_handle(reply->header.handle);
  }
}

}  // namespace perdure::remote
