#include "training/models/journal.hpp"

#include <algorithm>
#include <set>

#include "base/host.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "storage/format/envelope.hpp"

namespace perdure::models {
namespace {

constexpr std::string_view entry_magic = "PRDRMODL";
constexpr std::string_view entry_suffix = ".entry";
constexpr std::uint64_t largest_entry = gib;

/// The numbers that a folder's names have before `suffix`.
Result<std::set<std::uint64_t>> list_numbers(Tier& tier, const std::string& folder,
                                             std::string_view suffix) {
  PERDURE_ASSIGN(const auto entries, tier.list(folder));
  std::set<std::uint64_t> numbers;
  for (const TierEntry& entry : entries) {
    const std::string_view name = entry.name;
    if (!name.ends_with(suffix)) continue;
    const auto number = whole_number<std::uint64_t>(name.substr(0, name.size() - suffix.size()));
    if (number) numbers.insert(*number);
  }
  return numbers;
}

void warn_of_lost_entry(const Error& cause) {
  warn(cause.message + "; what it said of a model is forgotten");
}

}  // namespace

std::string cache_folder(std::string_view cache) { return fmt::format("{}.models", cache); }

Journal::Journal(Tier& tier, std::string_view cache, Duration timeout)
    : tier_(tier), folder_(cache_folder(cache) + "/journal"), timeout_(timeout) {}

std::string Journal::folder_of(std::uint64_t number) const {
  return fmt::format("{}/{}", folder_, round_down(number, entries_per_folder));
}

std::string Journal::key_of_entry(std::uint64_t number) const {
  return fmt::format("{}/{}{}", folder_of(number), number, entry_suffix);
}

Result<Journal::Entry> Journal::get(std::uint64_t number) {
  const std::string key = key_of_entry(number);
  PERDURE_ASSIGN(const Bytes bytes, tier_.get(key, largest_entry));
  PERDURE_ASSIGN(const ByteView payload, open_envelope(entry_magic, bytes, tier_.locate(key)));
  Decoder in(payload);
  Entry entry{in.fixed64(), decode_change(in)};
  if (!in.finished()) return damage(tier_.locate(key), "it contradicts itself");
  return entry;
}

void Journal::apply(const Change& change) {
  auto changed = std::make_shared<Roster>(*roster_);
  changed->apply(change);
  roster_ = std::move(changed);
}

/// It lists the last folders, since stopping at an entry that has been lost would fork the journal.
Status Journal::open() {
  PERDURE_ASSIGN(const auto folders, list_numbers(tier_, folder_, ""));
  std::set<std::uint64_t> numbers;
  for (auto first = folders.rbegin(); first != folders.rend(); ++first) {
    PERDURE_ASSIGN(auto listed, list_numbers(tier_, folder_of(*first), entry_suffix));
    numbers.merge(listed);
    if (get(*first).ok()) break;
  }
  auto roster = std::make_shared<Roster>();
  const std::uint64_t end = numbers.empty() ? 0 : *numbers.rbegin() + 1;
  std::optional<Error> lost;
  for (auto number = numbers.empty() ? 0 : round_down(*numbers.begin(), entries_per_folder);
       number < end; ++number) {
    const Result<Entry> entry = get(number);
    if (entry.ok()) {
      roster->apply(entry->change);
    } else if (entry.is(ErrorKind::not_found) || entry.is(ErrorKind::damaged)) {
      lost = entry.error();
    } else {
      return entry.error();
    }
  }
  if (lost) warn_of_lost_entry(*lost);
  roster_ = std::move(roster);
  next_ = end;
  return {};
}

Status Journal::catch_up() {
  if (!roster_) PERDURE_TRY(open());
  // Readers share the roster, so it is copied, but only once.
  std::shared_ptr<Roster> changed;
  for (;; ++next_) {
    const Result<Entry> entry = get(next_);
    if (entry.is(ErrorKind::not_found)) return {};
    if (entry.is(ErrorKind::damaged)) {
      warn_of_lost_entry(entry.error());
      continue;
    }
    PERDURE_TRY(entry);
    if (entry->nonce == awaited_nonce_) awaited_nonce_ = 0;
    if (!changed) roster_ = changed = std::make_shared<Roster>(*roster_);
    changed->apply(entry->change);
  }
}

Result<SharedRoster> Journal::read() {
  const std::lock_guard lock(mutex_);
  PERDURE_TRY(catch_up());
  return roster_;
}

SharedRoster Journal::last_known() {
  const std::lock_guard lock(mutex_);
  (void)catch_up();
  return roster_ ? roster_ : std::make_shared<Roster>();
}

Result<SharedRoster> Journal::change(const std::function<Result<Change>(const Roster&)>& decide) {
  const std::lock_guard lock(mutex_);
  const Instant deadline = real_clock().now() + timeout_;
  awaited_nonce_ = random_id() | 1U;
  while (real_clock().now() < deadline) {
    const std::uint64_t tried = next_;
    PERDURE_TRY(catch_up());
    // NFS may say that a name is taken when it was this very call that took it.
    if (awaited_nonce_ == 0) return roster_;
    PERDURE_ASSIGN(Change wanted, decide(*roster_));
    if (wanted.is_empty()) return roster_;
    // A store that was deleted and made anew must not get the old one's models.
    if (next_ > 0 && !tier_.exists(key_of_entry(next_ - 1)).value_or(true)) {
      return make_error(ErrorKind::not_found, "{} has been deleted", tier_.locate(folder_));
    }
    if (next_ % entries_per_folder == 0) {
      Roster after = *roster_;
      after.apply(wanted);
      wanted = after.whole();
    }
    Encoder out;
    out.fixed64(awaited_nonce_);
    encode(out, wanted);
    const Status written = tier_.put(key_of_entry(next_), seal_envelope(entry_magic, out.bytes()),
                                     {.only_if_absent = true});
    if (written.ok()) {
      apply(wanted);
      ++next_;
      return roster_;
    }
    if (!written.is(ErrorKind::exists)) return written.error();
    // The entry that is in the way may take a moment to show.
    if (next_ == tried) real_clock().sleep(std::chrono::milliseconds(1));
  }
  return make_error(ErrorKind::timeout,
                    "cannot add to {}: other processes keep getting there first",
                    tier_.locate(folder_));
}

Result<SharedRoster> Journal::change(std::uint64_t number,
                                     const std::function<bool(Model&)>& edit) {
  return change([&](const Roster& roster) -> Result<Change> {
    Change edited;
    if (const Model* const known = roster.find(number)) edited.models = {*known};
    return !edited.is_empty() && edit(edited.models.front()) ? edited : Change{};
  });
}

}  // namespace perdure::models
