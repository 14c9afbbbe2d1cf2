#include "storage/store/event_log.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/location.hpp"
#include "base/text.hpp"
#include "base/threads.hpp"
#include "storage/store/bucket_log.hpp"
#include "storage/tiers/directory_tier.hpp"

namespace perdure {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::uint64_t most_log_bytes = mib;
constexpr std::size_t attempts_kept = 32;
constexpr std::size_t readers_in_bucket = 8;

std::string to_line(const Event& event) {
  Json line{{"time", to_seconds(event.time.time_since_epoch())},
            {"event", event.kind},
            {"attempt", event.attempt},
            {"rank", event.rank}};
  const auto add_text = [&](const char* key, const std::string& text) {
    if (!text.empty()) line[key] = text;
  };
  add_text("series", event.series);
  if (event.version) line["version"] = *event.version;
  add_text("write", event.write);
  add_text("level", event.level);
  add_text("tier", event.tier);
  if (event.bytes) line["bytes"] = *event.bytes;
  if (event.seconds) line["seconds"] = *event.seconds;
  add_text("message", event.message);
  return line.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::optional<Event> from_line(std::string_view text) {
  try {
    const Json line = Json::parse(text);
    const double seconds = line.at("time").get<double>();
    if (seconds < 0 || seconds > to_seconds(Duration::max()) / 2) return std::nullopt;
    Event event{line.at("event").get<std::string>(), line.value("series", "")};
    event.time = WallTime(std::chrono::round<Duration>(std::chrono::duration<double>(seconds)));
    event.attempt = line.value("attempt", "");
    event.rank = line.value("rank", 0U);
    event.write = line.value("write", "");
    event.level = line.value("level", "");
    event.tier = line.value("tier", "");
    event.message = line.value("message", "");
    if (line.contains("version")) event.version = line["version"].get<std::uint64_t>();
    if (line.contains("bytes")) event.bytes = line["bytes"].get<std::uint64_t>();
    if (line.contains("seconds")) event.seconds = line["seconds"].get<double>();
    return event;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

Status append_line(FileSystem& files, const std::string& folder, const std::string& name,
                   const std::string& line) {
  const std::string path = folder + '/' + name;
  Result<std::uint64_t> size = files.append(path, line);
  if (size.is(ErrorKind::not_found)) {
    (void)files.make_directory(folder);
    size = files.append(path, line);
  }
  PERDURE_TRY(size);
  if (*size > most_log_bytes) (void)files.rename(path, path + std::string(older_log_suffix));
  return {};
}

std::string fallback_folder(const Store& store) {
  return store.tier(Role::staging).locate(std::string(events_folder));
}

/// Or to a pool, which can't append either.
bool logs_to_bucket(const Store& store) { return is_tier_url(store.address().events); }

/// Logs, in a folder of their own or in a bucket.
class LogFolder {
 public:
  LogFolder(FileSystem& files, const std::string& path)
      : directory_(make_directory_tier(files, path)), tier_(*directory_) {}
  explicit LogFolder(Tier& bucket) : tier_(bucket), folder_(events_folder) {}

  static LogFolder of(const Store& store) {
    if (logs_to_bucket(store)) return LogFolder(store.tier(Role::persistent));
    return {*store.environment().files, store.address().events};
  }

  Status read(std::vector<Event>& events) const {
    PERDURE_ASSIGN(auto entries, tier_.list(folder_));
    std::erase_if(entries, [&](const TierEntry& entry) { return !attempt_of(entry); });
    std::mutex mutex;
    const std::size_t threads = directory_ ? 1 : readers_in_bucket;
    return parallel_for(entries.size(), threads, [&](std::size_t index, std::size_t) -> Status {
      const Result<Bytes> bytes = tier_.get(key_of(entries[index]), 16 * most_log_bytes);
      if (bytes.is(ErrorKind::not_found) || bytes.is(ErrorKind::damaged)) return {};
      PERDURE_TRY(bytes);
      const std::lock_guard lock(mutex);
      for (const std::string_view line : split(text_of(*bytes), '\n')) {
        if (line.empty()) continue;
        if (auto event = from_line(line)) events.push_back(std::move(*event));
      }
      return {};
    });
  }

  /// By generation, so that many independent processes that start together don't evict each other.
  void remove_old(const Attempt& newest) const {
    for (const TierEntry& entry : tier_.list(folder_).value_or({})) {
      const std::optional<Attempt> attempt = attempt_of(entry);
      if (attempt && attempt->generation + attempts_kept <= newest.generation) {
        (void)tier_.remove(key_of(entry));
      }
    }
  }

 private:
  static std::optional<Attempt> attempt_of(const TierEntry& entry) {
    return parse_event_log(log_name_of(entry.name));
  }
  std::string key_of(const TierEntry& entry) const {
    return folder_.empty() ? entry.name : folder_ + '/' + entry.name;
  }

  std::unique_ptr<Tier> directory_;
  Tier& tier_;
  std::string folder_;
};

}  // namespace

Event event_about(std::string kind, const Series& series, const WriteId& write) {
  return {std::move(kind), to_string(series), write.version, to_string(write)};
}

void EventLog::add(Event event) {
  const bool is_error = event.kind == "error";
  if (rank_ != 0 && !is_error && event.kind != "warning") return;
  if (event.time == WallTime()) event.time = store_.clock().wall();
  event.attempt = to_string(attempt_);
  event.rank = rank_;
  const std::string line = to_line(event);
  const std::string name = event_log_name(attempt_, rank_);
  const std::lock_guard lock(mutex_);
  const Status added =
      logs_to_bucket(store_)
          ? append_to_bucket_log(store_.tier(Role::persistent), name, line)
          : append_line(*store_.environment().files, store_.address().events, name, line);
  if (!added.ok() && is_error && store_.has(Role::staging)) {
    (void)append_line(real_file_system(), fallback_folder(store_), name, line);
  }
}

void EventLog::remove_old_logs() { LogFolder::of(store_).remove_old(attempt_); }

Result<std::vector<Event>> read_events(const Store& store) {
  std::vector<Event> events;
  PERDURE_TRY(LogFolder::of(store).read(events));
  if (store.has(Role::staging) && fallback_folder(store) != store.address().events) {
    PERDURE_TRY(LogFolder(real_file_system(), fallback_folder(store)).read(events));
  }
  std::stable_sort(events.begin(), events.end(),
                   [](const Event& a, const Event& b) { return a.time < b.time; });
  return events;
}

}  // namespace perdure
