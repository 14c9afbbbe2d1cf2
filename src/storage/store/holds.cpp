#include "storage/store/holds.hpp"

#include "base/threads.hpp"
#include "storage/format/envelope.hpp"

namespace perdure {

bool is_in_force(const HoldName& hold, WallTime now) {
  return hold.expires_unix_s > unix_seconds(now) && is_running(hold.holder).value_or(true);
}

Holds::~Holds() {
  release_all();
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  stop_.notify_all();
}

Result<bool> Holds::hold_for_reading(Role role, const Series& series, const WriteId& write) {
  // An open slot can't be taken from its reader, so staging needs no hold.
  if (role != Role::staging) take(role, series, {write.attempt, write.sequence});
  PERDURE_ASSIGN(const bool marked,
                 store_.tier(role).exists(record_key(series, write, Record::mark)));
  return !marked;
}

bool Holds::hold_for_building(Role role, const Series& series, const WriteId& write) {
  return take(role, series, {write.attempt, write.sequence}) &&
         !store_.tier(role).exists(record_key(series, write, Record::mark)).value_or(true);
}

std::set<Attempt> running_writers(const std::vector<HoldName>& holds, WallTime now) {
  std::set<Attempt> running;
  for (const HoldName& hold : holds) {
    if (!hold.sequence && is_in_force(hold, now)) running.insert(hold.attempt);
  }
  return running;
}

void Holds::hold_for_writing(Role role, const Series& series, const Attempt& attempt) {
  take(role, series, {attempt});
}

void Holds::release_readers() {
  release([](const Held& held) { return held.name.sequence.has_value(); });
}

void Holds::release_writer(const Series& series) {
  release([&](const Held& held) { return !held.name.sequence && held.series == series; });
}

void Holds::release_all() {
  release([](const Held&) { return true; });
}

bool Holds::take(Role role, const Series& series, HoldName name) {
  const std::lock_guard lock(mutex_);
  for (const Held& held : held_) {
    if (held.role == role && held.series == series && held.name.attempt == name.attempt &&
        held.name.sequence == name.sequence) {
      return held.name.expires_unix_s != 0;
    }
  }
  name.holder = this_process();
  name.nonce = random_id();
  Held held{role, series, name};
  const bool written = write_out(held);
  held_.push_back(std::move(held));
  // The thread waits in real time, in which a simulated clock's holds don't age.
  if (!renewer_.joinable() && &store_.clock() == &real_clock()) {
    renewer_ = start_thread("perdure-holds", [this] { renew_until_stopped(); });
  }
  return written;
}

bool Holds::write_out(Held& held) {
  HoldName renewed = held.name;
  renewed.expires_unix_s = unix_seconds(store_.clock().wall() + hold_lifetime);
  if (renewed == held.name) return true;
  Encoder out;
  out.attributes({});
  Tier& tier = store_.tier(held.role);
  const Bytes content = seal_envelope(magic::record, out.bytes());
  if (!tier.put(hold_key(held.series, renewed), content, {.synced = false}).ok()) return false;
  if (held.name.expires_unix_s != 0) (void)tier.remove(hold_key(held.series, held.name));
  held.name = renewed;
  return true;
}

void Holds::release(const std::function<bool(const Held&)>& chosen) {
  const std::lock_guard lock(mutex_);
  std::erase_if(held_, [&](const Held& held) {
    if (!chosen(held)) return false;
    // One that can't be removed expires.
    (void)store_.tier(held.role).remove(hold_key(held.series, held.name));
    return true;
  });
}

void Holds::renew_until_stopped() {
  std::unique_lock lock(mutex_);
  while (!stop_.wait_for(lock, hold_lifetime / 4, [&] { return stopping_; })) {
    for (Held& held : held_) {
      (void)without_exceptions([&]() -> Result<bool> { return write_out(held); });
    }
  }
}

}  // namespace perdure
