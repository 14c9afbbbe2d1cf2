#include "storage/format/names.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace perdure {
namespace {

constexpr std::size_t max_series_name = 127;
constexpr std::string_view series_suffix = ".series";
constexpr std::string_view note_suffix = ".note";
constexpr std::string_view prints_suffix = ".prints";
constexpr std::array<std::string_view, 3> shard_suffixes{".pack", ".part", ".slot"};
constexpr std::array<std::string_view, 3> record_suffixes{".commit", ".mark", ".pin"};

/// Takes a name apart from the left. Callers print the result again and compare it with the
/// name, so that exactly one spelling is accepted and no foreign file is taken for ours.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool skip(std::string_view literal) {
    if (!rest_.starts_with(literal)) return false;
    rest_.remove_prefix(literal.size());
    return true;
  }

  template <class T = std::uint64_t>
  T number(std::string_view after, int base = 10) {
    skip(after);
    T value = 0;
    const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value, base).ptr;
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return value;
  }

  Attempt attempt() {
    const std::uint64_t generation = number("g");
    return {generation, number("-", 16)};
  }

  ProcessId process(std::string_view after) {
    const std::uint64_t machine = number(after, 16);
    return {machine, number<std::uint32_t>("-")};
  }

 private:
  std::string_view rest_;
};

/// Bounds what a name can make its reader allocate.
constexpr std::size_t most_ranks_in_pack = 4096;
/// Leaves room for the names of unfinished files and of notes, within NAME_MAX.
constexpr std::size_t longest_shard_file = 120;

/// Runs of evenly spaced ranks, each as long as it can be.
std::string describe_ranks(const std::vector<std::uint32_t>& ranks) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    const std::uint32_t step = first + 1 < ranks.size() ? ranks[first + 1] - ranks[first] : 0;
    while (last + 1 < ranks.size() && ranks[last + 1] - ranks[last] == step) ++last;
    if (step != 1 && last == first + 1) last = first;
    text += fmt::format("{}{}", first == 0 ? "" : "_", ranks[first]);
    if (last > first) text += fmt::format("-{}", ranks[last]);
    if (last > first && step != 1) text += fmt::format("x{}", step);
  }
  return text;
}

/// Empty unless they rise.
std::vector<std::uint32_t> parse_ranks(Scanner in) {
  std::vector<std::uint32_t> ranks;
  do {
    const auto first = in.number<std::uint32_t>("");
    const auto last = in.skip("-") ? in.number<std::uint32_t>("") : first;
    const auto step = in.skip("x") ? in.number<std::uint32_t>("") : 1;
    for (std::uint64_t rank = first; rank <= last; rank += step) {
      if (ranks.size() == most_ranks_in_pack || (!ranks.empty() && rank <= ranks.back())) return {};
      ranks.push_back(static_cast<std::uint32_t>(rank));
    }
  } while (in.skip("_"));
  return ranks;
}

std::string hold_name(const HoldName& hold) {
  return fmt::format(
      "{}{}.{}", to_string(hold.attempt), hold.sequence ? fmt::format("-s{}", *hold.sequence) : "",
      transient_name(hold.holder, hold.nonce, fmt::format(".until{}.hold", hold.expires_unix_s)));
}

std::string standing_name(const StandingNote& note) {
  const std::string start = fmt::format("{}.e{}", to_string(note.write), note.epoch);
  if (note.tries == 0) return start + (note.epoch % 2 == 1 ? ".rejected" : ".accepted");
  return fmt::format("{}-t{}.{}.until{}.restore", start, note.tries,
                     transient_name(note.holder, note.nonce, ""), note.expires_unix_s);
}

}  // namespace

Status check_series_name(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '.' || c == '-';
  };
  if (name.empty() || name.size() > max_series_name ||
      !std::all_of(name.begin(), name.end(), allowed)) {
    return make_error(
        ErrorKind::invalid_argument,
        "\"{}\" can't name a checkpoint: use 1 to {} letters, digits, '_', '.' or '-'",
        name.substr(0, 2 * max_series_name), max_series_name);
  }
  return {};
}

std::string to_string(const Series& series) {
  return series.owner ? fmt::format("{}:{}", series.name, *series.owner) : series.name;
}

Result<Series> parse_series(std::string_view text) {
  const std::size_t colon = text.find(':');
  Series series{std::string(text.substr(0, colon))};
  PERDURE_TRY(check_series_name(series.name));
  if (colon == std::string_view::npos) return series;
  series.owner = Scanner(text.substr(colon)).number<std::uint32_t>(":");
  if (to_string(series) != text) {
    return make_error(ErrorKind::invalid_argument,
                      "in \"{}\", what follows the colon must be an owner's number", text);
  }
  return series;
}

std::string describe(const Series& series, const WriteId& write) {
  return fmt::format("version {} of {}", write.version, to_string(series));
}

std::string to_string(const Attempt& attempt) {
  return fmt::format("g{}-{:016x}", attempt.generation, attempt.id);
}

std::string to_string(const WriteId& write) {
  return fmt::format("{}-s{}-v{}-n{}", to_string(write.attempt), write.sequence, write.version,
                     write.ranks);
}

std::optional<WriteId> parse_write(std::string_view name) {
  Scanner in(name);
  const WriteId write{in.attempt(), in.number("-s"), in.number("-v"),
                      in.number<std::uint32_t>("-n")};
  if (write.ranks == 0 || write.version > max_version || write.attempt.generation > max_version ||
      to_string(write) != name) {
    return std::nullopt;
  }
  return write;
}

std::string owner_folder(std::optional<std::uint32_t> owner) {
  return owner ? fmt::format("{}.owner", *owner) : "";
}

std::optional<std::uint32_t> parse_owner_folder(std::string_view name) {
  const auto owner = Scanner(name).number<std::uint32_t>("");
  if (owner_folder(owner) != name) return std::nullopt;
  return owner;
}

std::string series_folder(const Series& series) {
  return fmt::format("{}{}{}{}", owner_folder(series.owner), series.owner ? "/" : "", series.name,
                     series_suffix);
}

std::optional<std::string> parse_series_folder(std::string_view name) {
  if (!name.ends_with(series_suffix)) return std::nullopt;
  name.remove_suffix(series_suffix.size());
  if (!check_series_name(name).ok()) return std::nullopt;
  return std::string(name);
}

std::string write_folder(const Series& series, const WriteId& write) {
  return series_folder(series) + '/' + to_string(write);
}

std::vector<std::uint32_t> ShardFileName::ranks() const {
  std::vector<std::uint32_t> all{rank};
  all.insert(all.end(), other_ranks.begin(), other_ranks.end());
  return all;
}

bool ShardFileName::has(std::uint32_t wanted) const {
  return wanted == rank || std::ranges::binary_search(other_ranks, wanted);
}

std::string to_string(const ShardFileName& file) {
  return describe_ranks(file.ranks()).append(shard_suffixes[static_cast<std::size_t>(file.kind)]);
}

std::optional<ShardFileName> parse_shard_file(std::string_view name) {
  const std::vector<std::uint32_t> ranks = parse_ranks(Scanner(name));
  if (ranks.empty()) return std::nullopt;
  for (const ShardFile kind : {ShardFile::pack, ShardFile::part, ShardFile::slot}) {
    ShardFileName file{ranks.front(), kind, {ranks.begin() + 1, ranks.end()}};
    if (to_string(file) == name && (kind == ShardFile::pack || ranks.size() == 1)) return file;
  }
  return std::nullopt;
}

std::vector<ShardFileName> aggregate(const std::vector<std::uint32_t>& ranks) {
  if (ranks.empty()) return {};
  ShardFileName whole{ranks.front(), ShardFile::pack, {ranks.begin() + 1, ranks.end()}};
  if (ranks.size() <= most_ranks_in_pack && to_string(whole).size() <= longest_shard_file) {
    return {std::move(whole)};
  }
  const auto middle = ranks.begin() + static_cast<std::ptrdiff_t>(ranks.size() / 2);
  std::vector<ShardFileName> packs = aggregate({ranks.begin(), middle});
  for (ShardFileName& pack : aggregate({middle, ranks.end()})) packs.push_back(std::move(pack));
  return packs;
}

std::string pack_reference(const WriteId& write, const ShardFileName& file) {
  return to_string(write) + '/' + to_string(file);
}

std::string pack_reference(const ShardId& shard, ShardFile kind) {
  return pack_reference(shard.write, {shard.rank, kind});
}

std::optional<PackName> parse_pack_reference(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) return std::nullopt;
  const auto write = parse_write(text.substr(0, slash));
  auto file = parse_shard_file(text.substr(slash + 1));
  if (!write || !file || file->kind == ShardFile::slot) return std::nullopt;
  return PackName{*write, *std::move(file)};
}

bool is_pack_reference(std::string_view text) { return parse_pack_reference(text).has_value(); }

std::string pack_key(const Series& series, std::string_view reference) {
  return fmt::format("{}/{}", series_folder(series), reference);
}

std::string shard_key(const ShardId& shard, ShardFile kind) {
  return pack_key(shard.series, pack_reference(shard, kind));
}

std::string damage_folder(const Series& series) { return series_folder(series) + "/damaged"; }

std::string damage_note_key(const Series& series, std::string_view reference) {
  std::string name(reference);
  std::ranges::replace(name, '/', '.');
  return fmt::format("{}/{}{}", damage_folder(series), name, note_suffix);
}

std::optional<std::string> parse_damage_note(std::string_view name) {
  if (!name.ends_with(note_suffix)) return std::nullopt;
  std::string reference(name.substr(0, name.size() - note_suffix.size()));
  if (const std::size_t dot = reference.find('.'); dot != std::string::npos) reference[dot] = '/';
  return is_pack_reference(reference) ? std::optional(reference) : std::nullopt;
}

std::string prints_folder(const Series& series) {
  return fmt::format("{}/{}", series_folder(series), prints_folder_name);
}

std::string prints_folder(const Series& series, const WriteId& write) {
  return prints_folder(series) + '/' + to_string(write);
}

std::string prints_key(const Series& series, const WriteId& write, const ShardFileName& pack) {
  return fmt::format("{}/{}{}", prints_folder(series, write), describe_ranks(pack.ranks()),
                     prints_suffix);
}

std::optional<ShardFileName> parse_prints_file(std::string_view name) {
  if (!name.ends_with(prints_suffix)) return std::nullopt;
  name.remove_suffix(prints_suffix.size());
  return parse_shard_file(std::string(name).append(shard_suffixes.front()));
}

std::string record_key(const Series& series, const WriteId& write, Record kind) {
  return write_folder(series, write).append(record_suffixes[static_cast<std::size_t>(kind)]);
}

std::optional<RecordName> parse_record(std::string_view name) {
  for (const Record kind : {Record::commit, Record::mark, Record::pin}) {
    const std::string_view suffix = record_suffixes[static_cast<std::size_t>(kind)];
    if (!name.ends_with(suffix)) continue;
    if (const auto write = parse_write(name.substr(0, name.size() - suffix.size()))) {
      return RecordName{*write, kind};
    }
  }
  return std::nullopt;
}

std::string hold_key(const Series& series, const HoldName& hold) {
  return series_folder(series) + '/' + hold_name(hold);
}

std::optional<HoldName> parse_hold(std::string_view name) {
  if (!name.ends_with(".hold")) return std::nullopt;
  Scanner in(name);
  HoldName hold{in.attempt()};
  if (in.skip("-s")) hold.sequence = in.number("");
  hold.holder = in.process(".");
  hold.nonce = in.number("-", 16);
  hold.expires_unix_s = in.number(".until");
  if (hold.attempt.generation > max_version || hold_name(hold) != name) return std::nullopt;
  return hold;
}

std::string standing_key(const Series& series, const StandingNote& note) {
  return series_folder(series) + '/' + standing_name(note);
}

std::optional<StandingNote> parse_standing(std::string_view name) {
  const std::size_t dot = name.find(".e");
  const auto write = dot == name.npos ? std::nullopt : parse_write(name.substr(0, dot));
  if (!write) return std::nullopt;
  Scanner in(name.substr(dot));
  StandingNote note{*write, in.number<std::uint32_t>(".e")};
  if (in.skip("-t")) {
    note.tries = in.number<std::uint32_t>("");
    note.holder = in.process(".");
    note.nonce = in.number("-", 16);
    note.expires_unix_s = in.number(".until");
  }
  if (note.epoch > INT32_MAX || note.tries > INT32_MAX || standing_name(note) != name) {
    return std::nullopt;
  }
  return note;
}

std::string transient_name(ProcessId process, std::uint64_t nonce, std::string_view suffix) {
  return fmt::format("{:016x}-{}-{:016x}{}", process.machine, process.pid, nonce, suffix);
}

std::optional<ProcessId> parse_transient(std::string_view name, std::string_view suffix) {
  Scanner in(name);
  const ProcessId process = in.process("");
  if (transient_name(process, in.number("-", 16), suffix) != name) return std::nullopt;
  return process;
}

std::string event_log_name(const Attempt& attempt, std::uint32_t rank) {
  return fmt::format("{}-r{}.jsonl", to_string(attempt), rank);
}

std::optional<Attempt> parse_event_log(std::string_view name) {
  if (name.ends_with(older_log_suffix)) name.remove_suffix(older_log_suffix.size());
  Scanner in(name);
  const Attempt attempt = in.attempt();
  if (event_log_name(attempt, in.number<std::uint32_t>("-r")) != name) return std::nullopt;
  return attempt;
}

std::string scratch_folder_name(std::uint32_t user, std::uint64_t place) {
  return fmt::format("perdure-{}-{:016x}", user, place);
}

std::string staging_folder_name(std::uint32_t user, std::uint64_t store_id, std::uint64_t place) {
  return fmt::format("perdure-{}-{:016x}-{:016x}", user, store_id, place);
}

std::optional<std::uint64_t> parse_staging_folder(std::string_view name, std::uint32_t user) {
  Scanner in(name);
  in.number("perdure-");
  const std::uint64_t store_id = in.number("-", 16);
  if (staging_folder_name(user, store_id, in.number("-", 16)) != name) return std::nullopt;
  return store_id;
}

std::string events_folder_name(std::uint64_t store_id) {
  return fmt::format("perdure-{:016x}.events", store_id);
}

}  // namespace perdure
