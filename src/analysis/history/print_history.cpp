#include <algorithm>
#include <map>
#include <set>

#include "analysis/history/printed_parts.hpp"
#include "base/log.hpp"
#include "base/text.hpp"

namespace perdure::analysis {
namespace {

class PrintHistory final : public History {
 public:
  PrintHistory(std::shared_ptr<const PrintFile> file, std::unique_ptr<History> source,
               HistoryOptions options)
      : file_(std::move(file)), source_(std::move(source)), options_(std::move(options)) {
    std::map<Series, std::map<WriteId, Shards>> writes;
    for (std::size_t index = 0; index < file_->shards().size(); ++index) {
      const ShardId& shard = file_->shards()[index];
      writes[shard.series][shard.write][shard.rank] = index;
    }
    for (auto& [series, of_series] : writes) {
      for (auto& [write, shards] : of_series) {
        if (shards.size() == write.ranks) versions_[series][write.version] = std::move(shards);
      }
    }
  }

  Result<std::vector<Series>> series() override {
    std::vector<Series> all;
    for (const auto& [series, versions] : versions_) all.push_back(series);
    return all;
  }

  Result<std::vector<std::uint64_t>> versions(const Series& series) override {
    std::vector<std::uint64_t> all;
    if (!versions_.contains(series)) return all;
    for (const auto& [version, shards] : versions_.at(series)) all.push_back(version);
    return all;
  }

  Result<Snapshot> open(const Series& series, std::uint64_t version) override {
    if (!versions_.contains(series) || !versions_.at(series).contains(version)) {
      return make_error(ErrorKind::not_found, "there are no fingerprints of version {} of {}",
                        version, to_string(series));
    }
    const Shards& shards = versions_.at(series).at(version);
    std::map<std::uint32_t, std::vector<Part>> data = open_source(series, version);
    const auto open_shards = std::make_shared<OpenShards>();
    Snapshot snapshot{.ranks = static_cast<std::uint32_t>(shards.size())};
    for (const auto& [rank, index] : shards) {
      const auto prints = std::make_shared<Reopened<ShardPrints>>(
          open_shards, [file = file_, at = index] { return file->open_shard(at); });
      PERDURE_ASSIGN(auto parts,
                     printed_parts(prints, rank, std::move(data[rank]), options_.typing));
      // The file stands for what was fingerprinted, whatever else its source has.
      PERDURE_ASSIGN(const auto opened, prints->get());
      parts.resize(opened->regions().size());
      snapshot.shards.push_back({rank, std::move(parts)});
    }
    if (const auto foreign = file_->attributes().find("foreign");
        foreign != file_->attributes().end()) {
      for (const std::string_view name : split(foreign->second, '\n')) {
        if (name.empty()) continue;
        snapshot.whole.push_back(
            {.info = {.name = std::string(name)}, .foreign_type = "not numbers"});
      }
    }
    return snapshot;
  }

 private:
  /// Their numbers in the file, by rank.
  using Shards = std::map<std::uint32_t, std::size_t>;

  std::map<std::uint32_t, std::vector<Part>> open_source(const Series& series,
                                                         std::uint64_t version) {
    std::map<std::uint32_t, std::vector<Part>> by_rank;
    if (!source_) return by_rank;
    Result<Snapshot> source = source_->open(series, version);
    if (!source.ok()) {
      if (!source.is(ErrorKind::not_found))
        warn("going by fingerprints alone: " + source.error().message);
      return by_rank;
    }
    for (ShardParts& shard : source->shards) by_rank[shard.rank] = std::move(shard.parts);
    for (Field& field : source->whole) {
      for (Part& part : field.parts) by_rank[0].push_back(std::move(part));
    }
    return by_rank;
  }

  std::shared_ptr<const PrintFile> file_;
  std::unique_ptr<History> source_;
  HistoryOptions options_;
  std::map<Series, std::map<std::uint64_t, Shards>> versions_;
};

}  // namespace

std::unique_ptr<History> history_of(std::shared_ptr<const PrintFile> prints,
                                    std::unique_ptr<History> source, HistoryOptions options) {
  return std::make_unique<PrintHistory>(std::move(prints), std::move(source), std::move(options));
}

}  // namespace perdure::analysis
