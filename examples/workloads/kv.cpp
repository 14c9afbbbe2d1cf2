// A key-value store: a hash index, values of one size, and a log of the writes. Most requests are
// for a few hot keys, by Zipf's law.

#include <cmath>

#include "worker.hpp"

namespace workloads {
namespace {

class Store {
 public:
  Store(Worker& worker, std::size_t bytes, std::size_t value_words)
      : log_rows_(std::max<std::size_t>(1, bytes / 8 / (8 * value_words + 8))),
        records_(static_cast<std::uint32_t>(bytes / 8 * 7 / (8 * value_words + 2 * sizeof(Slot)))),
        index_(worker.table<Slot>("index", slots())),
        values_(worker.table<std::uint64_t>("values", records_, value_words)),
        log_(worker.table<std::uint64_t>("log", log_rows_, value_words + 1)) {}

  std::uint32_t records() const { return records_; }
  static std::uint64_t key_of(std::uint32_t record) { return mix(record); }

  /// Writes every region in order, as a store does that is restored from a snapshot.
  void load(std::uint64_t seed) {
    std::vector<Slot> index(slots());
    for (std::uint32_t record = 0; record < records_; ++record) {
      std::uint32_t at = below(key_of(record), slots());
      while (index[at].key != 0) at = (at + 1) % slots();
      index[at] = {key_of(record), record};
      fill(values_.write(record), mix(seed, record));
    }
    for (std::uint32_t at = 0; at < slots(); ++at) index_.write(at)[0] = index[at];
  }

  /// A digest of the value, which stands for the reply.
  std::uint64_t get(std::uint64_t key) const {
    std::uint64_t digest = 0;
    for (const std::uint64_t word : values_.read(find(key))) digest = digest * 33 + word;
    return digest;
  }

  /// Gives the key of the entry that has left the log to make room.
  std::uint64_t put(std::uint64_t key, std::uint64_t content) {
    const std::span<std::uint64_t> entry = log_.write(writes_++ % log_rows_);
    fill(entry.subspan(1), content);
    fill(values_.write(find(key)), content);
    return std::exchange(entry[0], key);
  }

 private:
  struct Slot {
    std::uint64_t key;  ///< 0 if it is free.
    std::uint64_t record;
  };

  static void fill(std::span<std::uint64_t> value, std::uint64_t content) {
    for (std::uint64_t& word : value) word = content++;
  }

  std::uint32_t slots() const { return 2 * records_; }

  std::uint64_t find(std::uint64_t key) const {
    for (std::uint32_t at = below(key, slots());; at = (at + 1) % slots()) {
      const Slot slot = index_.read(at)[0];
      if (slot.key == key) return slot.record;
      if (slot.key == 0) throw std::runtime_error("the index has lost a key");
    }
  }

  const std::size_t log_rows_;
  const std::uint32_t records_;
  const Table<Slot> index_;
  const Table<std::uint64_t> values_;
  const Table<std::uint64_t> log_;
  std::uint64_t writes_ = 0;
};

/// Which record each request is for.
class Popularity {
 public:
  Popularity(const Options& options, std::uint32_t records)
      : records_(records),
        hot_(std::max(1.0, options["hot"] * records)),
        // The inverse of the distribution has a pole at a skew of exactly 1.
        power_(options["skew"] == 1 ? 1e-6 : 1 - options["skew"]),
        range_(std::pow(hot_ + 1, power_) - 1),
        stray_(options["stray"]),
        scatter_(options["scatter"]) {}

  std::uint32_t draw(std::uint64_t bits) const {
    if (fraction(bits) < stray_) return below(bits, records_);
    const double place = std::pow(1 + range_ * fraction(bits >> 32), 1 / power_) - 1;
    const auto rank = static_cast<std::uint32_t>(std::clamp(place, 0.0, hot_ - 1));
    // The hot records are the newest, apart from those that are scattered.
    return fraction(mix(rank)) < scatter_ ? below(mix(rank), records_) : records_ - 1 - rank;
  }

 private:
  const std::uint32_t records_;
  const double hot_, power_, range_, stray_, scatter_;
};

Outcome serve_requests(Worker& worker, const Options& options) {
  const std::uint32_t seed = options.whole("seed"), work = options.whole("work");
  const double writes = options["writes"];
  Store store{worker, static_cast<std::size_t>(options["size"]), options.whole("value") / 8};
  const Popularity popularity{options, store.records()};
  store.load(seed);

  worker.start();
  std::uint64_t checksum = 0;
  for (std::uint32_t request = options.whole("requests"); request > 0; --request) {
    const std::uint64_t bits = mix(seed, request);
    const std::uint64_t key = Store::key_of(popularity.draw(bits));
    const std::uint64_t reply =
        fraction(mix(bits)) < writes ? store.put(key, bits) : store.get(key);
    checksum = churn(mix(checksum + reply), work);
  }
  return {checksum, {}};
}

}  // namespace

Workload kv_workload() {
  return {"kv",
          "a key-value store under skewed requests",
          {{"index", Use::hot, "a hash table, probed at random"},
           {"values", Use::random, "read and written by popularity"},
           {"log", Use::in_order, "a ring that each write is appended to"}},
          {{"requests", 5e5, 1, 4e9, "gets and puts"},
           {"value", 256, 8, 65536, "bytes in a value"},
           {"hot", 0.1, 0, 1, "the share of the keys that requests are for"},
           {"skew", 0.99, 0, 4, "Zipf's exponent among those"},
           {"stray", 0.01, 0, 1, "the share of the requests that are for any key instead"},
           {"scatter", 0, 0, 1, "the share of the hot values that lie among cold ones"},
           {"writes", 0.05, 0, 1, "the share of the requests that are puts"},
           {"work", 80, 0, 1e9, "rounds of hashing for each request"}},
          serve_requests,
          nullptr};
}

}  // namespace workloads
