#include "prints/print_order.hpp"

#include <algorithm>
#include <numeric>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "output/phrases.hpp"
#include "output/progress_bar.hpp"
#include "storage/store/holds.hpp"
#include "storage/store/print_taking.hpp"
#include "storage/store/prints.hpp"
#include "storage/store/removal.hpp"
#include "storage/store/shard_reader.hpp"

namespace perdure::cli {
namespace {

/// More only compete for the memory bus.
constexpr std::size_t most_print_threads = 16;

Result<bool> is_left_to_its_job(const Store& store, const CatalogueEntry& entry) {
  const auto& [role, ranks] = *entry.shards.rbegin();
  if (!is_to_have_prints(store, role, {entry.series, entry.write, *ranks.begin()})) return false;
  PERDURE_ASSIGN(const Protections protections, find_protections(store, entry.series));
  const auto why = protections.find(entry.write);
  return why != protections.end() && why->second == Protection::running_job;
}

}  // namespace

bool PrintOrder::is_chosen(const std::string& region) {
  bool fits = patterns_.empty();
  for (const std::string& pattern : patterns_) {
    if (!fits_pattern(pattern, region)) continue;
    fitted_.insert(pattern);
    fits = true;
  }
  return fits;
}

void PrintOrder::begin(std::unique_ptr<ObjectWriter> file) {
  writer_ =
      PrintWriter::begin(std::move(file), tolerance_, std::min(usable_cores(), most_print_threads));
}

Result<std::uint64_t> PrintOrder::add(const PrintSource& source, std::uint32_t ranks) {
  PrintSource chosen{source.shard};
  std::vector<std::size_t> places;
  std::uint64_t total = 0;
  for (std::size_t region = 0; region < source.regions.size(); ++region) {
    if (!is_chosen(source.regions[region].name)) continue;
    total += chosen.regions.emplace_back(source.regions[region]).size_bytes();
    places.push_back(region);
  }
  chosen.read = [&](std::size_t region, std::uint64_t piece, Bytes& buffer) {
    return source.read(places[region], piece, buffer);
  };
  std::uint64_t done = 0;
  PERDURE_TRY(writer_->add(chosen, [&](std::uint64_t bytes) {
    done += bytes;
    if (total > 0) on_progress(share_of(source.shard.rank, ranks, share_of(done, total)));
  }));
  return total;
}

Result<std::uint64_t> PrintOrder::add(const Store& store, const ShardId& shard) {
  PERDURE_ASSIGN(const auto reader, ShardReader::open(store, shard));
  PERDURE_ASSIGN(const PrintSource source,
                 print_source_of(reader->manifest(), typing_,
                                 std::bind_front(&ShardReader::read_chunk, reader.get())));
  return add(source, shard.write.ranks);
}

Result<PrintedVersion> PrintOrder::add(const Store& store, const CatalogueEntry& entry) {
  PrintedVersion version{entry.series, entry.write};
  Holds holds(store);
  PERDURE_ASSIGN(const bool stays, hold_entry(holds, entry));
  if (!stays) version.outcome = PrintedVersion::Outcome::skipped;
  for (std::uint32_t rank = 0; stays && rank < entry.write.ranks; ++rank) {
    PERDURE_ASSIGN(const std::uint64_t bytes, add(store, ShardId{entry.series, entry.write, rank}));
    version.bytes += bytes;
  }
  return version;
}

Result<std::uint64_t> PrintOrder::add(const analysis::Snapshot& arrays) {
  PrintSource source;
  std::vector<analysis::Pieces*> pieces;
  for (const analysis::Field& field : arrays.whole) {
    if (!field.foreign_type.empty() && is_chosen(field.info.name))
      foreign_.push_back(field.info.name);
    for (const analysis::Part& part : field.parts) {
      source.regions.push_back(part.info);
      pieces.push_back(part.pieces.get());
    }
  }
  source.read = [&](std::size_t region, std::uint64_t piece,
                    Bytes& buffer) -> Result<PrintSource::Piece> {
    PERDURE_ASSIGN(const ByteView bytes, pieces[region]->read(piece, buffer));
    return PrintSource::Piece{bytes};
  };
  return add(source, 1);
}

Status PrintOrder::finish(Attributes attributes) {
  const std::unique_ptr<PrintWriter> writer = std::move(writer_);
  for (const std::string& pattern : patterns_) {
    if (fitted_.contains(pattern)) continue;
    return make_error(ErrorKind::not_found, "--region {} fits no region", in_quotes(pattern));
  }
  if (!foreign_.empty()) attributes.emplace(print_attribute::foreign, joined(foreign_, "\n"));
  PERDURE_ASSIGN(const std::uint64_t size, writer->finish(attributes));
  bytes_written_ += size;
  return {};
}

/// `not_found` if some rank has none, and `mismatch` if they aren't those that are asked for.
Status PrintOrder::check_present(const Store& store, const CatalogueEntry& entry) const {
  PERDURE_ASSIGN(const PrintedWrite printed, find_prints(store, entry.series, entry.write));
  if (!printed.is_whole()) return Error{ErrorKind::not_found};
  for (const PrintedWrite::File& file : printed.files) {
    PERDURE_ASSIGN(const auto prints, open_prints(store, entry.series, entry.write, file));
    if (prints->tolerance() != tolerance_) return Error{ErrorKind::mismatch};
    // Unless types are given now, those that were given earlier stay.
    const bool is_typed = typing_.usual || !typing_.by_region.empty();
    for (std::size_t index = 0; is_typed && index < prints->shards().size(); ++index) {
      PERDURE_ASSIGN(const auto shard, prints->open_shard(index));
      PERDURE_ASSIGN(const auto reader, ShardReader::open(store, prints->shards()[index]));
      PERDURE_ASSIGN(const PrintSource source, print_source_of(reader->manifest(), typing_, {}));
      if (source.regions != shard->regions()) return Error{ErrorKind::mismatch};
    }
    PERDURE_TRY(check_prints(*prints));
  }
  return {};
}

Result<PrintedVersion> PrintOrder::put_in_store(const Store& store, const CatalogueEntry& entry) {
  using Outcome = PrintedVersion::Outcome;
  PrintedVersion version{entry.series, entry.write, Outcome::skipped};
  const Status present = check_present(store, entry);
  if (present.ok()) return PrintedVersion{entry.series, entry.write, Outcome::present};
  const bool has_none = present.is(ErrorKind::not_found);
  if (!has_none && !present.is(ErrorKind::mismatch) && !present.is(ErrorKind::damaged)) {
    return present.error();
  }
  PERDURE_ASSIGN(const bool is_left, has_none ? is_left_to_its_job(store, entry) : false);
  Holds holds(store);
  PERDURE_ASSIGN(const bool stays, hold_entry(holds, entry));
  if (is_left || !stays) return version;

  std::vector<std::uint32_t> ranks(entry.write.ranks);
  std::iota(ranks.begin(), ranks.end(), 0U);
  const std::vector<ShardFileName> files = aggregate(ranks);
  Tier& tier = store.tier(store.lowest());
  for (const ShardFileName& file : files) {
    PERDURE_ASSIGN(auto object, tier.begin_put(prints_key(entry.series, entry.write, file), {}));
    begin(std::move(object));
    for (const std::uint32_t rank : file.ranks()) {
      PERDURE_ASSIGN(const std::uint64_t bytes,
                     add(store, ShardId{entry.series, entry.write, rank}));
      version.bytes += bytes;
    }
    PERDURE_TRY(finish({}));
  }
  PERDURE_TRY(remove_prints(tier, entry.series, entry.write, files));
  version.outcome = has_none ? Outcome::taken : Outcome::replaced;
  return version;
}

}  // namespace perdure::cli
