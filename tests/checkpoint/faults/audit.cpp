#include "audit.hpp"

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "checkpoint/staging/leftover_parity.hpp"
#include "stamped_state.hpp"
#include "storage/store/catalogue.hpp"

namespace perdure {
namespace {

using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr std::size_t default_scratch_versions = 2;

Result<std::size_t> stamp_of(const Store& store, const WriteId& write, const Layout& layout) {
  std::set<std::size_t> stamps;
  for (std::uint32_t rank = 0; rank < write.ranks; ++rank) {
    PERDURE_ASSIGN(const auto reader, ShardReader::open(store, {Site::series, write, rank}));
    PERDURE_ASSIGN(const std::size_t stamp, read_stamp(*reader, rank, layout));
    stamps.insert(stamp);
  }
  if (stamps.size() == 1) return *stamps.begin();
  return Error{ErrorKind::internal, "its shards are of different checkpoints"};
}

/// Reads every version that the lowest tier offers.
std::set<std::size_t> stamps_on_lowest_tier(Site& site) {
  std::set<std::size_t> stamps;
  const std::optional<Store> store = site.lowest_tier();
  if (!store) return stamps;
  const auto catalogue = read_catalogue(*store, Site::series);
  EXPECT_OK(catalogue);
  for (const CatalogueEntry& entry : catalogue.value_or({})) {
    if (entry.state == WriteState::incomplete) continue;
    const Result<std::size_t> stamp = stamp_of(*store, entry.write, site.layout());
    EXPECT_OK(stamp) << to_string(entry.write);
    if (!stamp.ok()) continue;
    EXPECT_TRUE(stamps.empty() || *stamp > *stamps.rbegin()) << "writes are out of order";
    stamps.insert(*stamp);
  }
  return stamps;
}

bool is_superseded(Site& site, std::size_t stamp, const std::set<std::size_t>& present) {
  std::set<std::uint64_t> later_versions;
  for (auto later = present.upper_bound(stamp); later != present.end(); ++later) {
    later_versions.insert(site.history().at(*later).version);
  }
  const std::uint32_t keep = site.layout().keep;
  return later_versions.contains(site.history()[stamp].version) ||
         (keep != 0 && later_versions.size() >= keep);
}

/// The bytes that kept versions need from each pack of a deleted write, by hash.
using Borrowed = std::map<std::string, std::map<std::uint64_t, std::uint32_t>>;

void add_borrowed(const Store& store, Role role, const ShardId& shard, Borrowed& borrowed) {
  const auto copy = ShardCopy::open(store, role, shard);
  ASSERT_OK(copy);
  for (const Chunk& chunk : (*copy)->manifest().chunks) {
    if (chunk.pack != 0)
      borrowed[(*copy)->pack(chunk.pack).name][chunk.raw_hash.low] = chunk.stored_size;
  }
}

/// A deleted write has a right to its mark, and to packs that are needed and not too sparse.
void add_retired_paths(Tier& tier, const Borrowed& borrowed, std::set<std::string>& paths) {
  const std::set<std::string> of_kept = paths;
  for (const auto& [pack, chunks] : borrowed) {
    const WriteId write = parse_pack_reference(pack).value().write;
    const std::string folder = tier.locate(write_folder(Site::series, write));
    if (of_kept.contains(folder)) continue;
    paths.insert({folder, tier.locate(record_key(Site::series, write, Record::mark))});
    std::uint64_t needed = kib;
    for (const auto& [hash, size] : chunks) needed += size;
    const auto object = tier.open(pack_key(Site::series, pack));
    if (object.ok() && (*object)->size() <= 2 * needed) {
      paths.insert(tier.locate(pack_key(Site::series, pack)));
    }
  }
}

/// Adds the paths that a tier's rightful versions account for, in one rank's view.
void add_kept_paths(const Store& store, Role role, const Layout& layout,
                    std::set<std::string>& paths) {
  const bool is_lowest = role == store.flush_targets().back();
  const std::size_t keep = is_lowest ? layout.keep : default_scratch_versions;
  Tier& tier = store.tier(role);
  const std::vector<CatalogueEntry> catalogue = read_catalogue(store, Site::series).value_or({});
  std::size_t counted = 0;
  Borrowed borrowed;
  for (auto entry = catalogue.rbegin(); entry != catalogue.rend(); ++entry) {
    if (!entry->shards.contains(role)) continue;
    // One node's scratch shows only part of a version.
    const bool complete =
        entry->state == WriteState::complete ||
        (role == Role::scratch && entry->state == WriteState::incomplete && layout.node_per_rank);
    const bool retained = complete && (keep == 0 || counted++ < keep);
    if (!retained && !entry->pinned) continue;
    paths.insert(tier.locate(write_folder(Site::series, entry->write)));
    for (const Record kind : {Record::commit, Record::pin, Record::mark}) {
      if (kind == Record::mark && !entry->pinned) continue;
      paths.insert(tier.locate(record_key(Site::series, entry->write, kind)));
    }
    if (role == Role::scratch) {
      const auto parity = redundancy_files(tier, Site::series, entry->write);
      for (const std::string& key : parity.value_or({})) paths.insert(tier.locate(key));
    }
    for (const std::uint32_t rank : entry->shards.at(role)) {
      add_borrowed(store, role, {Site::series, entry->write, rank}, borrowed);
      for (const ShardFile kind : {ShardFile::pack, ShardFile::part}) {
        paths.insert(tier.locate(shard_key({Site::series, entry->write, rank}, kind)));
      }
    }
  }
  add_retired_paths(tier, borrowed, paths);
  paths.insert(tier.locate(series_folder(Site::series)));
  paths.insert(tier.locate(std::string(identity_key)));
}

std::vector<std::string> garbage_on_disk(Site& site) {
  std::vector<std::string> garbage;
  for (std::uint32_t rank = 0; rank < (site.layout().node_per_rank ? site.layout().ranks : 1);
       ++rank) {
    const Store store(*site.address(rank), site.environment());
    for (const Role role : store.flush_targets()) {
      std::set<std::string> kept;
      add_kept_paths(store, role, site.layout(), kept);
      for (const std::string& path : site.files().tree(store.tier(role).locate(""))) {
        // A read that fails is noted as damage, and the note lasts as long as its pack.
        const auto noted = parse_damage_note(path.substr(path.rfind('/') + 1));
        if (noted && kept.contains(store.tier(role).locate(pack_key(Site::series, *noted))))
          continue;
        if (path == store.tier(role).locate(damage_folder(Site::series))) continue;
        if (!kept.contains(path) && !path.starts_with(store.address().events))
          garbage.push_back(path);
      }
    }
  }
  return garbage;
}

}  // namespace

void expect_promises_kept(Site& site) {
  const std::set<std::size_t> present = stamps_on_lowest_tier(site);
  for (std::size_t stamp = 0; stamp < site.history().size(); ++stamp) {
    const Written& written = site.history()[stamp];
    if (written.promised < Level::local || present.contains(stamp)) continue;
    EXPECT_TRUE(!written.pinned && is_superseded(site, stamp, present))
        << "lost write " << stamp << ", of version " << written.version;
  }
}

void expect_right_restore(const JobReport& report, const std::vector<Written>& promised) {
  for (std::size_t stamp = 0; stamp < promised.size(); ++stamp) {
    if (promised[stamp].promised == Level::none || report.restored >= stamp) continue;
    EXPECT_FALSE(report.found_nothing) << "write " << stamp << " was promised";
    if (report.restored) {
      EXPECT_THAT(report.log, Contains(HasSubstr("falling back"))) << "from write " << stamp;
    }
  }
  EXPECT_TRUE(report.restored || report.found_nothing || !report.start_errors.empty());
}

void expect_failure_reported(const JobReport& report, const FileCall& call, int error) {
  using Kind = FileCall::Kind;
  const std::string failure = system_failure("", "", error).message;
  const std::string cause = failure.substr(failure.find(": "));
  EXPECT_THAT(report.complaints(), Each(HasSubstr(cause)));
  EXPECT_THAT(report.complaints(), Each(HasSubstr(" /")));
  EXPECT_THAT(report.errors,
              Each(HasSubstr(call.path.starts_with(Site::scratch_path) ? "scratch tier: "
                                                                       : "persistent tier: ")));
  const bool loses_data =
      call.kind == Kind::write || call.kind == Kind::sync || call.kind == Kind::close;
  if (loses_data && ::testing::Value(call.path, AnyOf(HasSubstr(".pack"), HasSubstr(".part"),
                                                      HasSubstr(".commit")))) {
    EXPECT_THAT(report.complaints(), Contains(HasSubstr(parent_of(call.path))));
  }
}

void expect_full_recovery(Site& site) {
  const std::vector<Written> promised = site.history();
  const JobReport report = site.run({.restores = true, .versions = {101, 102}});
  ASSERT_THAT(report.complaints(), IsEmpty());
  expect_right_restore(report, promised);
  EXPECT_THAT(garbage_on_disk(site), IsEmpty());
  EXPECT_THAT(files_below(site.memory()), IsEmpty());
  site.cut_power(Loss::everything, 0);
  expect_promises_kept(site);
}

}  // namespace perdure
