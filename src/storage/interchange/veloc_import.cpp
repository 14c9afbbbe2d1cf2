#include "storage/interchange/veloc_import.hpp"

#include <algorithm>

#include "storage/interchange/veloc_shard.hpp"
#include "storage/store/catalogue.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/prints.hpp"

namespace perdure {
namespace {

using Outcome = Arrival::Outcome;

/// A write's sequence number is its version, and then a count of the times that it was imported.
/// With generation 0, that gives each its place whenever it comes.
constexpr unsigned revision_bits = 16;

/// Imports the versions of one series of the store: a job's, or one independent process's.
class Importer {
 public:
  Importer(const VelocFolder& folder, const Store* store, Series series, IntakeOptions options)
      : folder_(folder), store_(store), series_(std::move(series)), options_(options) {}

  Status begin() {
    if (store_ == nullptr) return {};
    PERDURE_ASSIGN(role_, intake_role(*store_));
    PERDURE_ASSIGN(listing_, list_writes(store_->tier(role_), series_));
    PERDURE_ASSIGN(catalogue_, read_catalogue(*store_, series_));
    PERDURE_ASSIGN(printed_, list_printed_writes(*store_, series_));
    attempt_.id = store_->address().id;
    for (const WriteId& write : printed_) {
      if (write.attempt.generation == 0) attempt_ = write.attempt;
    }
    for (const auto& [write, listed] : listing_.writes) {
      if (write.attempt.generation == 0) attempt_ = write.attempt;
    }
    intake_.emplace(*store_, role_, series_, options_);
    return {};
  }

  /// The newest version that a job has written to the store.
  std::optional<WriteId> newest_own() const {
    for (auto entry = catalogue_.rbegin(); entry != catalogue_.rend(); ++entry) {
      if (entry->state == WriteState::complete && entry->write.attempt != attempt_)
        return entry->write;
    }
    return std::nullopt;
  }

  Result<Arrival> take(std::uint64_t version, const Result<VelocLayout>& layout,
                       const std::function<void(double)>& on_progress) {
    Arrival arrival{series_,
                    {attempt_, version << revision_bits, version, layout.ok() ? layout->ranks : 0}};
    const CatalogueEntry* there = complete_entry(version);
    if (there != nullptr && there->write.attempt != attempt_) {
      return Arrival{series_, there->write, Outcome::skipped,
                     "a job has written that version anew"};
    }
    if (there != nullptr && options_.quick) return Arrival{series_, there->write, Outcome::present};

    const auto shards = layout.ok() ? check_shards(*layout, on_progress) : layout.error();
    const Result<WriteId> write =
        shards.ok() ? choose_write(arrival.write, *shards) : shards.error();
    if (!write.ok()) {
      arrival.fail(write.error());
      return arrival;
    }
    arrival.write = *write;
    if (options_.dry_run) {
      if (there != nullptr && there->write == *write) arrival.outcome = Outcome::present;
    } else {
      const auto open = [&](std::uint32_t rank) -> Result<std::unique_ptr<ShardSource>> {
        PERDURE_ASSIGN(auto shard, (*shards)[rank].open());
        return shard;
      };
      const auto show = [&](double part) { on_progress((1 + part) / 2); };
      PERDURE_ASSIGN(arrival, intake_->take({*write, /*pinned=*/false, open, show}));
    }
    arrival.was_checked = std::ranges::all_of(*shards, &VelocShard::had_checksum);
    return arrival;
  }

 private:
  const CatalogueEntry* complete_entry(std::uint64_t version) const {
    const auto found = std::ranges::find_if(catalogue_, [&](const CatalogueEntry& entry) {
      return entry.write.version == version && entry.state == WriteState::complete;
    });
    return found == catalogue_.end() ? nullptr : &*found;
  }

  /// All of them, before anything is written.
  Result<std::vector<VelocShard>> check_shards(const VelocLayout& layout,
                                               const std::function<void(double)>& on_progress) {
    std::vector<VelocShard> shards;
    for (std::uint32_t rank = 0; rank < layout.ranks; ++rank) {
      const auto show = [&](double part) { on_progress((rank + part) / layout.ranks / 2); };
      PERDURE_ASSIGN(shards.emplace_back(),
                     VelocShard::check(folder_, layout, series_.owner.value_or(rank), show));
    }
    return shards;
  }

  /// The write of an earlier import if that had the same data, and otherwise the one after it.
  Result<WriteId> choose_write(WriteId first, const std::vector<VelocShard>& shards) const {
    auto last = listing_.writes.lower_bound({attempt_, first.sequence + (1U << revision_bits)});
    if (last == listing_.writes.begin() || (--last)->first.attempt != attempt_ ||
        last->first.version != first.version) {
      return past_prints(first);
    }
    const WriteId& earlier = last->first;
    bool is_same = earlier.ranks == first.ranks && !last->second.marked;
    for (std::uint32_t rank = 0; is_same && rank < earlier.ranks; ++rank) {
      const auto copy = ShardCopy::open(*store_, role_, {series_, earlier, rank});
      is_same = !copy.ok() || have_same_contents((*copy)->manifest(), shards[rank].manifest());
    }
    if (is_same) return earlier;
    if (complete_entry(first.version) != nullptr && !options_.supersede) {
      return Error{ErrorKind::exists,
                   "an earlier import of it had other data; give --supersede to replace that"};
    }
    first.sequence = earlier.sequence + 1;
    return past_prints(first);
  }

  /// Fingerprints outlive a pruned import, and would pass for those of a write with the same id.
  WriteId past_prints(WriteId write) const {
    for (const WriteId& printed : printed_) {
      if (printed.attempt == attempt_ && printed.version == write.version) {
        write.sequence = std::max(write.sequence, printed.sequence + 1);
      }
    }
    return write;
  }

  const VelocFolder& folder_;
  const Store* store_;
  Series series_;
  IntakeOptions options_;
  Role role_ = Role::persistent;
  SeriesListing listing_;
  std::vector<CatalogueEntry> catalogue_;
  std::vector<WriteId> printed_;
  Attempt attempt_;
  std::optional<Intake> intake_;
};

/// The most that any version shows, so that one which lacks ranks isn't taken for a smaller job's.
Result<ExpectedRanks> infer_ranks(const VelocFolder& folder, const VelocSeries& series) {
  ExpectedRanks expected{series.ranks_seen()};
  bool has_aggregated = false;
  for (const auto& [number, version] : series.versions) {
    if (!version.is_aggregated()) continue;
    has_aggregated = true;
    const auto layout = lay_out_job(folder, series, number, {});
    if (layout.ok()) expected.count = std::max(expected.count, layout->ranks);
  }
  if (has_aggregated || series.has_all_ranks_once()) return expected;
  return make_error(
      ErrorKind::invalid_argument,
      "no version of {} has a file for each id from 0 to {}; give --independent if "
      "the ids are those of VELOC_Init_single, or find the files of the missing ranks",
      series.name, expected.count - 1);
}

Result<VelocLayout> lay_out(const VelocFolder& folder, const VelocSeries& series,
                            std::uint64_t version, ExpectedRanks expected) {
  Result<VelocLayout> layout = lay_out_job(folder, series, version, expected);
  if (!layout.ok() || !expected.is_certain || layout->ranks == expected.count) return layout;
  return make_error(ErrorKind::mismatch, "it has {} ranks, and --ranks says {}", layout->ranks,
                    expected.count);
}

/// The versions that go into each series of the store, by its owner.
using Batches = std::map<std::optional<std::uint32_t>, std::vector<std::uint64_t>>;

Result<Batches> sort_by_owner(const VelocSeries& series, const ImportRequest& request) {
  Batches batches;
  for (const auto& [number, version] : series.versions) {
    if (request.version && number != *request.version) continue;
    if (!request.is_independent) {
      batches[std::nullopt].push_back(number);
    } else if (version.is_aggregated()) {
      return make_error(ErrorKind::invalid_argument,
                        "version {} of {} is aggregated, so its ids are an MPI job's ranks; leave "
                        "out --independent",
                        number, series.name);
    } else {
      for (const std::uint32_t id : version.ids) batches[id].push_back(number);
    }
  }
  return batches;
}

}  // namespace

Status import_series(const VelocFolder& folder, const VelocSeries& series, const Store* store,
                     const ImportRequest& request, const IntakeObserver& observer) {
  PERDURE_ASSIGN(const Batches batches, sort_by_owner(series, request));
  ExpectedRanks expected{request.ranks.value_or(0), request.ranks.has_value()};
  if (!request.ranks && !request.is_independent) {
    PERDURE_ASSIGN(expected, infer_ranks(folder, series));
  }
  double steps = 0;
  for (const auto& [owner, versions] : batches) steps += static_cast<double>(versions.size());
  double done = 0;
  bool has_guessed = false;
  for (const auto& [owner, versions] : batches) {
    const Series target{request.name, owner};
    Importer importer(folder, store, target, request.options);
    PERDURE_TRY(importer.begin());
    for (const std::uint64_t version : versions) {
      const Result<VelocLayout> layout =
          owner ? lay_out_singly(series, version) : lay_out(folder, series, version, expected);
      if (layout.ok() && !layout->remark.empty()) observer.on_note(layout->remark);
      has_guessed |= !owner && !expected.is_certain && layout.ok() && !layout->is_indexed;
      const auto show = [&](double part) { observer.on_progress((done + part) / steps); };
      const Result<Arrival> arrival = importer.take(version, layout, show);
      if (!arrival.ok()) {
        return arrival.error().within("cannot import " + describe(target, {.version = version}));
      }
      observer.on_arrival(*arrival);
      ++done;
    }
    if (const std::optional<WriteId> own = importer.newest_own()) {
      observer.on_note(fmt::format("a job has written {} to the store, which stays the newest",
                                   describe(target, *own)));
    }
  }
  if (has_guessed) {
    observer.on_note(
        fmt::format("VeloC's files don't record how many ranks wrote them; {} is taken "
                    "to have {}, and --ranks or --independent says otherwise",
                    request.name, expected.count));
  }
  return {};
}

}  // namespace perdure
