#pragma once

// Makes and parses every stored name. A key is a path relative to the root of a tier.

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/host.hpp"
#include "base/result.hpp"

namespace perdure {

/// A checkpoint's name. Independent processes that share a name tell theirs apart by `owner`.
struct Series {
  std::string name;
  std::optional<std::uint32_t> owner;

  auto operator<=>(const Series&) const = default;
};

/// Accepts 1 to 127 letters, digits, '_', '.' and '-'.
Status check_series_name(std::string_view name);

/// For people: "heat", or "heat:7" with an owner.
std::string to_string(const Series& series);
Result<Series> parse_series(std::string_view text);

/// One launch of a job.
struct Attempt {
  std::uint64_t generation = 0;  ///< One above the highest that it found when it opened.
  std::uint64_t id = 0;          ///< Random, and shared by its ranks.

  auto operator<=>(const Attempt&) const = default;
};

/// One writing of a version. The greater of two was written later.
struct WriteId {
  Attempt attempt;
  std::uint64_t sequence = 0;  ///< Counts the attempt's writes from 0.
  std::uint64_t version = 0;   ///< At most max_version.
  std::uint32_t ranks = 0;

  auto operator<=>(const WriteId&) const = default;
};

inline constexpr std::uint64_t max_version = INT64_MAX;

struct ShardId {
  Series series;
  WriteId write;
  std::uint32_t rank = 0;

  bool operator==(const ShardId&) const = default;
};

/// For people: "version 40 of heat".
std::string describe(const Series& series, const WriteId& write);

std::string to_string(const Attempt& attempt);
std::string to_string(const WriteId& write);
std::optional<WriteId> parse_write(std::string_view name);

inline constexpr std::string_view identity_key = "perdure.store";
inline constexpr std::string_view events_folder = "perdure.events";
inline constexpr std::string_view routed_folder = "perdure.files";
/// In a private staging folder: a symbolic link to its store, for people and `perdure doctor`.
inline constexpr std::string_view store_link = "store";

/// "" without an owner.
std::string owner_folder(std::optional<std::uint32_t> owner);
std::optional<std::uint32_t> parse_owner_folder(std::string_view name);

std::string series_folder(const Series& series);
std::optional<std::string> parse_series_folder(std::string_view name);

std::string write_folder(const Series& series, const WriteId& write);

/// The files of one rank in a write's folder.
enum class ShardFile : std::uint8_t {
  pack,  ///< The shard's manifest, and chunks.
  part,  ///< A pack of chunks alone, which didn't fit in staging.
  slot,  ///< The shard in staging.
};

struct ShardFileName {
  std::uint32_t rank = 0;
  ShardFile kind = ShardFile::pack;
  std::vector<std::uint32_t> other_ranks;  ///< Of an aggregated pack: higher ones, in order.

  std::vector<std::uint32_t> ranks() const;
  bool has(std::uint32_t wanted) const;

  bool operator==(const ShardFileName&) const = default;
};

/// "3.pack", or for several ranks "0-7.pack", "0-12x4.pack" or "0-3_8.pack".
std::string to_string(const ShardFileName& file);
std::optional<ShardFileName> parse_shard_file(std::string_view name);

/// The packs that hold those ranks' shards: one, unless its name would be too long. `ranks` is
/// sorted.
std::vector<ShardFileName> aggregate(const std::vector<std::uint32_t>& ranks);

/// How a manifest names a pack: relative to its series' folder.
std::string pack_reference(const WriteId& write, const ShardFileName& file);
std::string pack_reference(const ShardId& shard, ShardFile kind);

struct PackName {
  WriteId write;
  ShardFileName file;
};

std::optional<PackName> parse_pack_reference(std::string_view text);
bool is_pack_reference(std::string_view text);
std::string pack_key(const Series& series, std::string_view reference);
std::string shard_key(const ShardId& shard, ShardFile kind);

/// The folder of notes on packs in which damage has been found, and on which nothing is built.
std::string damage_folder(const Series& series);
std::string damage_note_key(const Series& series, std::string_view reference);
/// The reference of the pack that a file in that folder is about.
std::optional<std::string> parse_damage_note(std::string_view name);

/// In a series' folder. It has a folder for each write, which outlives the write's own.
inline constexpr std::string_view prints_folder_name = "fingerprints";

std::string prints_folder(const Series& series);
std::string prints_folder(const Series& series, const WriteId& write);
/// The fingerprints of the ranks that a pack of that name would have: "0-7.prints".
std::string prints_key(const Series& series, const WriteId& write, const ShardFileName& pack);
std::optional<ShardFileName> parse_prints_file(std::string_view name);

/// The small files beside a write's folder.
enum class Record : std::uint8_t {
  commit,  ///< Every shard reached this tier.
  mark,    ///< The write is being deleted.
  pin,     ///< Retention leaves it alone.
};

struct RecordName {
  WriteId write;
  Record kind = Record::commit;
};

std::string record_key(const Series& series, const WriteId& write, Record kind);
std::optional<RecordName> parse_record(std::string_view name);

/// A reader holds one write. A writer holds its attempt's newest complete write and all later ones.
struct HoldName {
  Attempt attempt;
  std::optional<std::uint64_t> sequence;  ///< Unset for a writer.
  ProcessId holder;
  std::uint64_t nonce = 0;
  std::uint64_t expires_unix_s = 0;

  bool operator==(const HoldName&) const = default;
};

std::string hold_key(const Series& series, const HoldName& hold);
std::optional<HoldName> parse_hold(std::string_view name);

/// Says whether a write is fit to restart from. Only those of its highest epoch count.
struct StandingNote {
  WriteId write;
  std::uint32_t epoch = 0;  ///< Odd while it is rejected.
  /// 0 for a verdict, which starts its epoch. Otherwise a restore has begun, the one of that number
  /// in a row, and it has failed unless its holder is running and keeps the note from expiring.
  std::uint32_t tries = 0;
  ProcessId holder;
  std::uint64_t nonce = 0;
  std::uint64_t expires_unix_s = 0;

  bool operator==(const StandingNote&) const = default;
};

std::string standing_key(const Series& series, const StandingNote& note);
std::optional<StandingNote> parse_standing(std::string_view name);

/// A name for something that `process` uses for a while, and that others may delete once it ends.
std::string transient_name(ProcessId process, std::uint64_t nonce, std::string_view suffix);
std::optional<ProcessId> parse_transient(std::string_view name, std::string_view suffix);

/// The suffix of a slot, at the root of staging, that holds no version.
inline constexpr std::string_view spare_suffix = ".spare";
/// The suffix of a folder, in routed_folder, that holds files which an application is writing.
inline constexpr std::string_view routed_suffix = ".routed";

/// Added to the name of a log that has grown too long.
inline constexpr std::string_view older_log_suffix = ".1";

std::string event_log_name(const Attempt& attempt, std::uint32_t rank);
std::optional<Attempt> parse_event_log(std::string_view name);

/// A job's folder inside a named scratch. `place` is a hash of its store's path.
std::string scratch_folder_name(std::uint32_t user, std::uint64_t place);

/// The private staging folder of one user and store. Copies of a store differ in `place`.
std::string staging_folder_name(std::uint32_t user, std::uint64_t store_id, std::uint64_t place);
/// The store's id, if it is such a folder of that user.
std::optional<std::uint64_t> parse_staging_folder(std::string_view name, std::uint32_t user);

/// The folder of a store's event log, under `log_prefix`.
std::string events_folder_name(std::uint64_t store_id);

/// A file "FEATURE.needs" in a series' folder says that reading or pruning the series takes that
/// feature. This release knows none, and leaves such a series alone.
inline constexpr std::string_view needs_suffix = ".needs";

}  // namespace perdure
