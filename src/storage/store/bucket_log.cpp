#include "storage/store/bucket_log.hpp"

#include <array>
#include <mutex>

#include "base/host.hpp"
#include "storage/format/names.hpp"

namespace perdure {
namespace {

/// What each line costs to add.
constexpr std::uint64_t most_object_bytes = 48 * kib;
constexpr char after_process = '_';

/// Several EventLogs of one process may have the same object.
std::mutex& mutex_of(const std::string& key) {
  static std::array<std::mutex, 64> mutexes;
  return mutexes[std::hash<std::string>{}(key) % mutexes.size()];
}

}  // namespace

Status append_to_bucket_log(Tier& tier, const std::string& name, std::string_view line) {
  const ProcessId process = this_process();
  const std::string key = fmt::format("{}/{:016x}-{}{}{}", events_folder, process.machine,
                                      process.pid, after_process, name);
  const std::lock_guard lock(mutex_of(key));
  const Result<Bytes> before = tier.get(key, mib);
  if (!before.is(ErrorKind::not_found) && !before.is(ErrorKind::damaged)) PERDURE_TRY(before);
  std::string text(before.ok() ? text_of(*before) : "");
  if (text.size() > most_object_bytes) {
    PERDURE_TRY(tier.put(key + std::string(older_log_suffix), *before));
    text.clear();
  }
  return tier.put(key, bytes_of(text.append(line)));
}

std::string_view log_name_of(std::string_view entry) {
  const std::size_t end = entry.find_first_not_of("0123456789abcdef-");
  return end < entry.size() && entry[end] == after_process ? entry.substr(end + 1) : entry;
}

}  // namespace perdure
