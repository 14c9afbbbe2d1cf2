#include "storage/store/intake.hpp"

#include <algorithm>
#include <cerrno>
#include <unordered_set>

#include "storage/store/damage_notes.hpp"
#include "storage/store/listing.hpp"
#include "storage/store/pack_delivery.hpp"
#include "storage/store/prune.hpp"
#include "storage/store/records.hpp"

namespace perdure {
namespace {

/// As opposed to a file that may be sound, and must not be overwritten.
bool is_damage(const Error& error) {
  return error.kind == ErrorKind::damaged || error.kind == ErrorKind::not_found ||
         error.system_error == EIO;
}

}  // namespace

/// The taking in of one version.
class Intake::Turn {
 public:
  Turn(Intake& intake, const IncomingVersion& version)
      : intake_(intake),
        version_(version),
        tier_(intake.store_.tier(intake.role_)),
        series_(intake.series_),
        write_(version.write),
        delivery_{intake.store_, intake.role_,  series_,
                  write_,        intake.sound_, intake.options_.part_bytes} {}

  Result<Arrival> run() {
    Arrival arrival{series_, write_, Arrival::Outcome::present};
    const Status taken = take();
    arrival.bytes_written = delivery_.bytes_written;
    if (taken.ok()) {
      if (has_written_ || !was_complete_) {
        arrival.outcome = was_complete_ ? Arrival::Outcome::repaired : Arrival::Outcome::written;
      }
      return arrival;
    }
    // What a full disk or a lost connection leaves is of use to the next run, and this isn't.
    if (taken.is(ErrorKind::damaged) && !was_complete_) discard();
    if (!delivery_.source_failed && !taken.is(ErrorKind::mismatch) && !taken.is(ErrorKind::busy)) {
      return taken.error();
    }
    arrival.fail(taken.error());
    return arrival;
  }

 private:
  Status take() {
    PERDURE_TRY(survey());
    const bool is_trusted =
        intake_.options_.quick && was_complete_ && std::ranges::all_of(packs_, &Pack::exists);
    if (!is_trusted) {
      for (const Pack& pack : packs_) {
        bool is_sound = false;
        if (pack.exists && !was_pruned_) {
          PERDURE_ASSIGN(is_sound, check_existing(pack.file));
        }
        if (!is_sound) PERDURE_TRY(deliver(pack));
        ranks_done_ += static_cast<std::uint32_t>(pack.file.other_ranks.size()) + 1;
      }
      intake_.read_whole_.insert(write_);
    }
    return publish();
  }

  struct Pack {
    ShardFileName file;
    bool exists = false;
  };

  /// Packs that are there keep their names, and each other rank gets one of its own.
  Status survey() {
    PERDURE_ASSIGN(const bool stays,
                   intake_.holds_.hold_for_reading(intake_.role_, series_, write_));
    PERDURE_ASSIGN(const bool recorded, tier_.exists(record_key(series_, write_, Record::commit)));
    was_pruned_ = !stays;
    was_complete_ = stays && recorded;
    PERDURE_ASSIGN(const auto entries, tier_.list(write_folder(series_, write_)));
    std::set<std::uint32_t> covered;
    for (const TierEntry& entry : entries) {
      if (parse_shard_file(entry.unfinished_name)) unfinished_.push_back(entry.name);
      const auto file = parse_shard_file(entry.name);
      if (!file) continue;
      const std::vector<std::uint32_t> ranks = file->ranks();
      if (file->kind == ShardFile::part && file->rank >= write_.ranks) {
        delivery_.parts.insert(file->rank);
      } else if (file->kind == ShardFile::pack && ranks.back() < write_.ranks) {
        packs_.push_back({*file, /*exists=*/true});
        covered.insert(ranks.begin(), ranks.end());
      }
    }
    old_parts_ = delivery_.parts;
    for (std::uint32_t rank = 0; rank < write_.ranks; ++rank) {
      if (!covered.contains(rank)) packs_.push_back({{rank}});
    }
    return {};
  }

  Result<std::unique_ptr<ShardSource>> open_source(std::uint32_t rank) {
    auto source = version_.open(rank);
    delivery_.source_failed = !source.ok();
    return source;
  }

  /// Reports a step that takes a shard from that far to that far.
  std::function<void(double)> progress(double from, double to) const {
    if (!version_.on_progress) return {};
    return [=, this](double part) {
      version_.on_progress((ranks_done_ + from + part * (to - from)) / write_.ranks);
    };
  }

  Result<bool> check_existing(const ShardFileName& file) {
    for (const std::uint32_t rank : file.ranks()) {
      PERDURE_ASSIGN(const auto source, open_source(rank));
      const auto copy = ShardCopy::open(intake_.store_, intake_.role_, {series_, write_, rank});
      if (copy.ok() && !have_same_contents((*copy)->manifest(), source->manifest())) {
        return make_error(ErrorKind::mismatch,
                          "{} holds other data for that version; delete it with `perdure rm` first",
                          (*copy)->path());
      }
      const Status sound =
          copy.ok() ? intake_.sound_.check(**copy, {}, progress(0, 1)) : copy.error();
      if (sound.ok()) continue;
      if (is_damage(sound.error())) return false;
      return sound.error();
    }
    return true;
  }

  /// Makes sure that nobody else is at this write, and clears away what a dead process left of it.
  Status begin_writing() {
    if (std::exchange(has_written_, true)) return {};
    PERDURE_ASSIGN(const SeriesListing listing, list_writes(tier_, series_));
    for (const HoldName& hold : listing.holds) {
      if (hold.attempt != write_.attempt || !hold.sequence || hold.holder == this_process())
        continue;
      if (!is_in_force(hold, intake_.store_.clock().wall())) {
        (void)tier_.remove(hold_key(series_, hold));
      } else if (hold.sequence == write_.sequence) {
        return make_error(ErrorKind::busy,
                          "another process is writing or reading {}; try again when it has ended, "
                          "or in 10 minutes if it died on another node",
                          tier_.locate(write_folder(series_, write_)));
      }
    }
    for (const std::string& name : unfinished_) {
      PERDURE_TRY(tier_.remove(write_folder(series_, write_) + '/' + name));
    }
    for (const auto& [write, listed] : listing.writes) {
      if (write < write_ && listed.committed && !listed.marked) base_ = write;
    }
    if (base_ && (intake_.read_whole_.contains(*base_) ||
                  !intake_.holds_.hold_for_building(intake_.role_, series_, *base_))) {
      base_.reset();
    }
    return {};
  }

  /// Looks for a shard's chunks in the version before, and in what an earlier run got through.
  /// Whatever goes wrong only leaves more to write.
  void find_chunks(const Manifest& manifest) {
    const std::uint32_t rank = manifest.shard.rank;
    for (const std::uint32_t number : old_parts_) {
      if (number % write_.ranks != rank) continue;
      (void)intake_.sound_.check_part(tier_, manifest,
                                      pack_reference(write_, {number, ShardFile::part}));
    }
    if (!base_ || rank >= base_->ranks) return;
    const auto base = ShardCopy::open(intake_.store_, intake_.role_, {series_, *base_, rank});
    if (!base.ok()) return;
    std::unordered_set<ChunkKey, ChunkKey::Hasher> wanted;
    for (const Chunk& chunk : manifest.chunks) wanted.insert(key_of(chunk));
    (void)intake_.sound_.check(
        **base, [&](const Chunk& chunk) { return wanted.contains(key_of(chunk)); }, {});
  }

  Status deliver(const Pack& pack) {
    PERDURE_TRY(begin_writing());
    PackDelivery out(delivery_, pack.file);
    if (pack.exists) out.replace_existing();
    for (const std::uint32_t rank : pack.file.ranks()) {
      PERDURE_ASSIGN(const auto source, open_source(rank));
      PERDURE_ASSIGN(Manifest manifest, out.manifest_for(*source, rank));
      find_chunks(manifest);
      PERDURE_TRY(out.add(*source, std::move(manifest), progress(0, 0.8)));
    }
    PERDURE_TRY(out.finish());
    for (const std::uint32_t rank : pack.file.ranks()) {
      const auto copy = ShardCopy::open(intake_.store_, intake_.role_, {series_, write_, rank});
      const Status sound =
          copy.ok() ? intake_.sound_.check(**copy, {}, progress(0.8, 1)) : copy.error();
      if (!sound.ok()) return sound.error().within("what was written doesn't read back");
    }
    return {};
  }

  Status publish() {
    if (was_pruned_) {
      PERDURE_TRY(tier_.remove(record_key(series_, write_, Record::mark)));
      PERDURE_TRY(tier_.settle(series_folder(series_)));
    }
    if (version_.pinned) {
      PERDURE_ASSIGN(const bool pinned, tier_.exists(record_key(series_, write_, Record::pin)));
      if (!pinned) PERDURE_TRY(pin_write(intake_.store_, series_, write_));
    }
    if (was_complete_ && !has_written_) return {};
    return commit_write(intake_.store_, intake_.role_, series_, write_);
  }

  /// Packs go before the parts that they need.
  void discard() {
    for (auto name = delivery_.created.rbegin(); name != delivery_.created.rend(); ++name) {
      intake_.sound_.forget(*name);
      (void)tier_.remove(pack_key(series_, *name));
      (void)forget_damage(tier_, series_, *name);
    }
    (void)tier_.remove_folder(write_folder(series_, write_));
  }

  Intake& intake_;
  const IncomingVersion& version_;
  Tier& tier_;
  const Series& series_;
  const WriteId& write_;
  Delivery delivery_;
  std::vector<Pack> packs_;
  std::set<std::uint32_t> old_parts_;
  std::vector<std::string> unfinished_;
  std::optional<WriteId> base_;
  std::uint32_t ranks_done_ = 0;
  bool was_pruned_ = false;  ///< Chunks that later versions need may be left of it.
  bool was_complete_ = false;
  bool has_written_ = false;
};

void Arrival::fail(const Error& error) {
  outcome = error.kind == ErrorKind::damaged ? Outcome::damaged : Outcome::failed;
  message = error.message;
}

Result<Role> intake_role(const Store& store) {
  const Role role = store.has(Role::persistent) ? Role::persistent : store.lowest();
  if (role != Role::staging) return role;
  return make_error(ErrorKind::invalid_argument,
                    "{} is a scratch in RAM, which only a job can write; give a store that has a "
                    "persistent tier",
                    store.tier(role).locate(""));
}

Intake::Intake(const Store& store, Role role, Series series, IntakeOptions options)
    : store_(store), role_(role), series_(std::move(series)), options_(options), holds_(store) {}

Result<Arrival> Intake::take(const IncomingVersion& version) { return Turn(*this, version).run(); }

}  // namespace perdure
