#include "checkpoint/elastic/messages.hpp"

namespace perdure {
namespace {

template <class Item, class Put>
void put_each(Encoder& out, const std::vector<Item>& items, const Put& put) {
  out.number(items.size());
  for (const Item& item : items) put(out, item);
}

template <class Take>
auto take_each(Decoder& in, const Take& take) {
  std::vector<decltype(take(in))> items(in.count());
  for (auto& item : items) item = take(in);
  return items;
}

SharedInfo take_info(Decoder& in) {
  Result<RegionInfo> info = decode_region_info(in, "");
  in.require(info.ok());
  return info.ok() ? std::make_shared<const RegionInfo>(*std::move(info)) : nullptr;
}

void put_holding(Encoder& out, const Holding& holding) {
  out.number(holding.shard);
  encode(out, *holding.info);
  out.hash(holding.digest);
}

Holding take_holding(Decoder& in) { return {in.number32(), take_info(in), in.hash()}; }

void put_wish(Encoder& out, const Wish& wish) {
  encode(out, *wish.info);
  out.number(wish.resizable ? 1 : 0);
  out.number(wish.fixed_dimensions);
  out.number(wish.range ? 1 : 0);
  if (!wish.range) return;
  out.number(wish.range->first);
  out.number(wish.range->count);
}

Wish take_wish(Decoder& in) {
  Wish wish{take_info(in), in.number(1) == 1};
  wish.fixed_dimensions = in.number32();
  if (in.number(1) == 1) wish.range = ItemRange{in.number(), in.number()};
  return wish;
}

void put_supply(Encoder& out, const Supply& supply) {
  out.number(supply.shard);
  out.number(supply.first_item);
}

Supply take_supply(Decoder& in) { return {in.number32(), in.number()}; }

void put_grant(Encoder& out, const Grant& grant) {
  encode(out, *grant.info);
  put_each(out, grant.supplies, put_supply);
  out.number(grant.is_common ? 1 : 0);
}

Grant take_grant(Decoder& in) {
  return {take_info(in), take_each(in, take_supply), in.number(1) == 1};
}

template <class Message>
Result<Message> if_whole(const Decoder& in, Message message) {
  if (in.finished()) return message;
  return Error{ErrorKind::unsupported,
               "the ranks don't understand each other; do all run the same release of Perdure?"};
}

}  // namespace

Bytes encode(const std::vector<Holding>& holdings) {
  Encoder out;
  put_each(out, holdings, put_holding);
  return std::move(out).bytes();
}

Bytes encode(const std::vector<Wish>& wishes) {
  Encoder out;
  put_each(out, wishes, put_wish);
  return std::move(out).bytes();
}

Bytes encode(const RankPlan& plan) {
  Encoder out;
  out.number(1);
  put_each(out, plan.grants, put_grant);
  put_each(out, plan.common, put_holding);
  out.number(plan.keeps_shards ? 1 : 0);
  return std::move(out).bytes();
}

Bytes encode_refusal(const Error& error) {
  Encoder out;
  out.number(0);
  out.error(error);
  return std::move(out).bytes();
}

Result<std::vector<Holding>> decode_holdings(ByteView bytes) {
  Decoder in(bytes);
  return if_whole(in, take_each(in, take_holding));
}

Result<std::vector<Wish>> decode_wishes(ByteView bytes) {
  Decoder in(bytes);
  return if_whole(in, take_each(in, take_wish));
}

Result<RankPlan> decode_plan(ByteView bytes) {
  Decoder in(bytes);
  if (in.number(1) == 0) return in.error();
  return if_whole(
      in, RankPlan{take_each(in, take_grant), take_each(in, take_holding), in.number(1) == 1});
}

}  // namespace perdure
