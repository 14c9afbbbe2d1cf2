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
bool get_flag(Decoder& in) { return in.number(1) != 0; }
void put_flag(Encoder& out, bool flag) { out.number(flag ? 1 : 0); }

void put(Encoder& out, std::uint32_t number) { out.number(number); }
void get(Decoder& in, std::uint32_t& number) { number = in.number32(); }
void put(Encoder& out, const std::string& text) { out.text(text); }
void get(Decoder& in, std::string& text) { text = in.text(); }
void put(Encoder& out, Role role) { out.number(static_cast<std::uint64_t>(role)); }
void get(Decoder& in, Role& role) { role = static_cast<Role>(in.number(UINT8_MAX)); }
void put(Encoder& out, const WriteId& write) { out.text(to_string(write)); }

void get(Decoder& in, WriteId& write) {
  const std::optional<WriteId> parsed = parse_write(in.text());
  in.require(parsed.has_value());
  write = parsed.value_or(WriteId{});
}

void put(Encoder& out, const NamedTier& tier) {
  out.text(tier.name);
  out.text(tier.path);
  out.number(tier.capacity);
  out.number(tier.bandwidth);
  put_flag(out, tier.shared);
  out.optional_number(tier.keep);
  put_flag(out, tier.in_memory);
}

void get(Decoder& in, NamedTier& tier) {
  tier = {{in.text(), in.text(), in.number(), in.number(), get_flag(in),
           in.optional_number(UINT32_MAX)},
          get_flag(in)};
}

void put(Encoder& out, const ModuleSettings& module) {
  out.text(module.name);
  out.text(module.path);
  out.number(module.options.size());
  for (const auto& [key, value] : module.options) {
    out.text(key);
    out.text(value);
  }
}

void get(Decoder& in, ModuleSettings& module) {
  module = {in.text(), in.text()};
  module.options.resize(in.count());
  for (auto& option : module.options) option = {in.text(), in.text()};
}

template <class T>
void put(Encoder& out, const std::vector<T>& items) {
  out.number(items.size());
  for (const T& item : items) put(out, item);
}

template <class T>
void get(Decoder& in, std::vector<T>& items) {
  items.resize(in.count());
  for (T& item : items) get(in, item);
}

void put(Encoder& out, const WritePolicy& policy) {
  put_flag(out, policy.incremental);
  put(out, policy.max_chunk_age);
  out.number(static_cast<std::uint64_t>(policy.compression));
  put_flag(out, policy.aggregated);
  out.number(policy.threads);
  put(out, policy.modules);
}

void get(Decoder& in, WritePolicy& policy) {
  policy = {get_flag(in), get_duration(in),
            static_cast<Compression>(in.number(static_cast<std::uint64_t>(Compression::zstd))),
            get_flag(in), in.number32()};
  get(in, policy.modules);
}

void put(Encoder& out, const StoreAddress& store) {
  for (const auto* path : {&store.staging, &store.scratch, &store.persistent, &store.events}) {
    out.text(*path);
  }
  for (const bool flag :
       {store.staging_is_kept, store.persistent_in_memory, store.persistent_is_off}) {
    put_flag(out, flag);
  }
  out.number(store.id);
  put(out, store.named);
  out.number(store.persistent_bandwidth);
  put(out, store.policy);
  put(out, store.credentials);
  put(out, store.timeout);
  out.number(store.ranks);
  put(out, store.node_ranks);
}

void get(Decoder& in, StoreAddress& store) {
  store = {in.text(),    in.text(),    in.text(),    in.text(),
           get_flag(in), get_flag(in), get_flag(in), in.number()};
  get(in, store.named);
  in.require(store.named.size() <= most_named_tiers);
  store.persistent_bandwidth = in.number();
  get(in, store.policy);
  get(in, store.credentials);
  store.timeout = get_duration(in);
  store.ranks = in.number32();
  get(in, store.node_ranks);
}

void put(Encoder& out, const Join& join) {
  out.optional_number(join.owner);
  out.number(join.attempt.generation);
  out.number(join.attempt.id);
  out.number(join.rank);
  out.number(join.threads);
  for (const Duration duration : {join.timeout, join.heartbeat, join.watchdog}) put(out, duration);
  put(out, join.store);
}

void get(Decoder& in, Join& join) {
  join = {{},
          in.optional_number(UINT32_MAX),
          {in.number(), in.number()},
          in.number32(),
          in.number32(),
          get_duration(in),
          get_duration(in),
          get_duration(in)};
  get(in, join.store);
}

void put(Encoder& out, const FlushTask& task) {
  out.number(task.id);
  perdure::encode(out, task.shard);
  put(out, task.source);
  put(out, task.targets);
  put(out, task.bases);
  put_flag(out, task.in_company);
  put_flag(out, task.takes_prints);
}

void get(Decoder& in, FlushTask& task) {
  task = {in.number(), decode_shard_id(in)};
  get(in, task.source);
  get(in, task.targets);
  get(in, task.bases);
  task.in_company = get_flag(in);
  task.takes_prints = get_flag(in);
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

void put(Encoder& out, const net::Options& options) {
  out.raw(options.secret);
  put(out, options.patience);
  out.number(static_cast<std::uint64_t>(options.transport));
}

void get(Decoder& in, net::Options& options) {
  std::ranges::copy(in.raw(options.secret.size()), options.secret.begin());
  options.patience = get_duration(in);
  options.transport = static_cast<Transport>(in.number(static_cast<std::uint64_t>(Transport::ucx)));
}

void put(Encoder& out, const Serve& serve) {
  out.text(serve.where);
  put(out, serve.options);
}

void get(Decoder& in, Serve& serve) {
  serve.where = in.text();
  get(in, serve.options);
}

void put(Encoder& out, const Protect& protect) {
  out.number(protect.task.id);
  perdure::encode(out, ShardId{protect.task.series, protect.task.write});
  perdure::encode(out, protect.task.duty);
  put(out, protect.options);
}

void get(Decoder& in, Protect& protect) {
  const std::uint64_t id = in.number();
  const ShardId shard = decode_shard_id(in);
  protect.task = {id, shard.series, shard.write, decode_duty(in)};
  get(in, protect.options);
}

void put(Encoder& out, const Decided& decided) {
  put(out, decided.write);
  put_flag(out, decided.complete);
}

void get(Decoder& in, Decided& decided) {
  get(in, decided.write);
  decided.complete = get_flag(in);
}

void put(Encoder& /*out*/, const Alone& /*alone*/) {}
void get(Decoder& /*in*/, Alone& /*alone*/) {}
void put(Encoder& out, const Serving& serving) { out.text(serving.address); }
void get(Decoder& in, Serving& serving) { serving.address = in.text(); }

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
