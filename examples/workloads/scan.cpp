// A column scan with group-by. Each query is
//
//     SELECT product, count(*), sum(amount) FROM sales WHERE date BETWEEN ? AND ? GROUP BY product
//
// A zone map lets it skip the tiles that hold no such date.

#include "worker.hpp"

namespace workloads {
namespace {

class SalesTable {
 public:
  static constexpr std::uint32_t dates = 1 << 30;

  SalesTable(Worker& worker, const Options& options)
      : products_(options.whole("groups")),
        work_(options.whole("work")),
        zones_(static_cast<std::size_t>(options["size"]) /
               (tile * (sizeof(std::uint32_t) + sizeof(Sale)))),
        dates_(worker.table<std::uint32_t>("dates", zones_.size(), tile)),
        sales_(worker.table<Sale>("sales", zones_.size(), tile)),
        groups_(worker.table<Group>("groups", products_)) {}

  /// A row's date follows from its place, but for a random part that `disorder` weighs.
  void load(std::uint64_t seed, double disorder) {
    const double step = (1 - disorder) * dates / static_cast<double>(zones_.size() * tile);
    for (std::size_t index = 0; index < zones_.size(); ++index) {
      const std::span<std::uint32_t> date = dates_.write(index);
      const std::span<Sale> sale = sales_.write(index);
      for (std::size_t at = 0; at < tile; ++at) {
        const std::size_t row = index * tile + at;
        const std::uint64_t bits = mix(seed, row);
        date[at] = static_cast<std::uint32_t>(step * static_cast<double>(row) +
                                              disorder * dates * fraction(bits));
        sale[at] = {below(bits, products_), static_cast<std::uint32_t>(bits % 4096)};
      }
      const auto [earliest, latest] = std::minmax_element(date.begin(), date.end());
      zones_[index] = {*earliest, *latest};
    }
  }

  /// Gives a digest of the result.
  std::uint64_t query(std::uint32_t from, std::uint32_t length) {
    for (std::size_t index = 0; index < zones_.size(); ++index) {
      if (zones_[index].latest >= from && zones_[index].earliest < from + length) {
        add_tile(index, from, length);
      }
    }
    std::uint64_t digest = 0;
    for (std::uint32_t product = 0; product < products_; ++product) {
      const Group group = std::exchange(groups_.write(product)[0], {});
      digest += mix(mix(product, group.count), group.sum);
    }
    return digest;
  }

 private:
  static constexpr std::size_t tile = 512;

  struct Sale {
    std::uint32_t product, amount;
  };
  struct Group {
    std::uint64_t count, sum;
  };
  struct Zone {
    std::uint32_t earliest, latest;
  };

  void add_tile(std::size_t index, std::uint32_t from, std::uint32_t length) {
    std::array<std::uint32_t, tile> chosen;
    std::size_t count = 0;
    const std::span<const std::uint32_t> date = dates_.read(index);
    for (std::uint32_t at = 0; at < tile; ++at) {
      chosen[count] = at;
      count += date[at] - from < length;
    }
    if (count == 0) return;

    const std::span<const Sale> sale = sales_.read(index);
    for (const std::uint32_t at : std::span(chosen).first(count)) {
      Group& group = groups_.write(sale[at].product)[0];
      group.count += 1;
      group.sum += churn(sale[at].amount, work_);
    }
  }

  const std::uint32_t products_, work_;
  std::vector<Zone> zones_;
  const Table<std::uint32_t> dates_;
  const Table<Sale> sales_;
  const Table<Group> groups_;
};

Outcome run_queries(Worker& worker, const Options& options) {
  const std::uint32_t seed = options.whole("seed");
  SalesTable table{worker, options};
  table.load(seed, options["disorder"]);
  const auto recent = static_cast<std::uint32_t>(options["recent"] * SalesTable::dates);
  const auto length = static_cast<std::uint32_t>(options["selectivity"] * recent);

  worker.start();
  std::uint64_t checksum = 0;
  for (std::uint32_t query = options.whole("queries"); query > 0; --query) {
    const std::uint32_t from =
        SalesTable::dates - recent + below(mix(mix(seed), query), recent - length);
    checksum = mix(checksum, table.query(from, length));
  }
  return {checksum, {}};
}

}  // namespace

Workload scan_workload() {
  return {"scan",
          "a column scan with group-by",
          {{"dates", Use::in_order, "the column that is filtered on"},
           {"sales", Use::in_order, "the columns that are read for the rows that pass"},
           {"groups", Use::hot, "the sums, updated at random; 16 bytes a group, beside --size"}},
          {{"queries", 30, 1, 4e9, "each over another range of dates"},
           {"recent", 1, 0, 1, "the share of the dates, the latest, that queries ask about"},
           {"selectivity", 0.2, 0, 1, "the share of those that one query asks for"},
           {"disorder", 1, 0, 1, "0: rows are in order of date, so most are skipped; 1: shuffled"},
           {"groups", 1000, 1, 1e9, "products to group by"},
           {"work", 0, 0, 1e9, "rounds of hashing for each row that passes"}},
          run_queries,
          nullptr};
}

}  // namespace workloads
