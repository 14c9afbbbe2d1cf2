#include "checkpoint/engine/protocol.hpp"

#include <algorithm>

#include "storage/format/manifest.hpp"

namespace perdure::protocol {
namespace {

constexpr std::string_view greeting_magic = "PRDRHELO";

void put(Encoder& out, Duration duration) {
  out.number(static_cast<std::uint64_t>(std::max(duration, Duration::zero()).count()));
}

Duration get_duration(Decoder& in) { return Duration(in.number(INT64_MAX)); }
Role get_role(Decoder& in) { return static_cast<Role>(in.number(all_roles.size() - 1)); }
bool get_flag(Decoder& in) { return in.number(1) != 0; }

void put(Encoder& out, const Join& join) {
  const StoreAddress& store = join.store;
  for (const auto* path : {&store.staging, &store.scratch, &store.persistent, &store.events}) {
    out.text(*path);
  }
  for (const bool flag :
       {store.staging_is_kept, store.persistent_in_memory, store.persistent_is_off}) {
    out.number(flag ? 1 : 0);
  }
  out.number(store.id);
  out.optional_number(join.owner);
  out.number(join.attempt.generation);
  out.number(join.attempt.id);
  out.number(join.rank);
  out.number(join.threads);
  for (const Duration duration : {join.timeout, join.heartbeat, join.watchdog}) put(out, duration);
}

void get(Decoder& in, Join& join) {
  join = {{in.text(), in.text(), in.text(), in.text(), get_flag(in), get_flag(in), get_flag(in),
           in.number()},
          in.optional_number(UINT32_MAX),
          {in.number(), in.number()},
          in.number32(),
          in.number32(),
          get_duration(in),
          get_duration(in),
          get_duration(in)};
}

void put(Encoder& out, const FlushTask& task) {
  out.number(task.id);
  perdure::encode(out, task.shard);
  out.number(static_cast<std::uint64_t>(task.source));
  out.number(task.targets.size());
  for (const Role role : task.targets) out.number(static_cast<std::uint64_t>(role));
}

void get(Decoder& in, FlushTask& task) {
  task = {in.number(), decode_shard_id(in), get_role(in)};
  task.targets.resize(in.number(all_roles.size()));
  for (Role& role : task.targets) role = get_role(in);
}

void put(Encoder& out, const StepDone& step) {
  out.number(step.task);
  out.number(step.outcome.ok() ? 0 : 1);
  if (!step.outcome.ok()) out.error(step.outcome.error());
}

void get(Decoder& in, StepDone& step) {
  step.task = in.number();
  if (get_flag(in)) step.outcome = in.error();
}

void put(Encoder& out, const Copying& copying) { out.number(copying.now ? 1 : 0); }
void get(Decoder& in, Copying& copying) { copying.now = get_flag(in); }
void put(Encoder& out, const Leave& leave) { out.number(leave.in_haste ? 1 : 0); }
void get(Decoder& in, Leave& leave) { leave.in_haste = get_flag(in); }
void put(Encoder& out, const Declined& declined) { out.number(declined.task); }
void get(Decoder& in, Declined& declined) { declined.task = in.number(); }
void put(Encoder& out, const Heartbeat& heartbeat) { out.number(heartbeat.progress); }
void get(Decoder& in, Heartbeat& heartbeat) { heartbeat.progress = in.number(); }

template <std::size_t... Index>
Message blank_message(std::size_t index, std::index_sequence<Index...> /*all*/) {
  Message message;
  ((index == Index ? void(message.emplace<Index>()) : void()), ...);
  return message;
}

}  // namespace

Bytes greeting(std::uint32_t speaks) {
  Encoder out;
  out.raw(bytes_of(greeting_magic));
  out.fixed32(speaks);
  return std::move(out).bytes();
}

std::optional<std::uint32_t> parse_greeting(ByteView packet) {
  Decoder in(packet);
  in.require(text_of(in.raw(greeting_magic.size())) == greeting_magic);
  const std::uint32_t speaks = in.fixed32();
  return in.ok() ? std::optional(speaks) : std::nullopt;
}

Bytes encode(const Message& message) {
  Encoder out;
  out.number(message.index());
  std::visit([&](const auto& body) { put(out, body); }, message);
  return std::move(out).bytes();
}

std::optional<Message> decode(ByteView packet) {
  constexpr std::size_t kinds = std::variant_size_v<Message>;
  Decoder in(packet);
  Message message = blank_message(in.number(kinds - 1), std::make_index_sequence<kinds>());
  std::visit([&](auto& body) { get(in, body); }, message);
  if (!in.finished()) return std::nullopt;
  return message;
}

}  // namespace perdure::protocol
