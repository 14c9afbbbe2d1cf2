#include "analysis/history/piece_cache.hpp"

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

namespace perdure::analysis {
namespace {

constexpr std::uint64_t most_cached_bytes = 80 * mib;
/// What an entry costs beside its bytes.
constexpr std::uint64_t entry_overhead = 256;

}  // namespace

struct PieceCache::Shared {
  using Key = std::tuple<std::uint64_t, std::size_t, std::uint64_t>;
  using Entries = std::list<std::pair<Key, std::shared_ptr<const Bytes>>>;

  void add(const Key& key, std::shared_ptr<const Bytes> piece) {
    bytes += piece->capacity() + entry_overhead;
    by_key[key] = by_use.emplace(by_use.end(), key, std::move(piece));
    while (bytes > most_cached_bytes) {
      bytes -= by_use.front().second->capacity() + entry_overhead;
      by_key.erase(by_use.front().first);
      by_use.pop_front();
    }
  }

  std::mutex mutex;
  std::condition_variable loaded;
  Entries by_use;
  std::map<Key, Entries::iterator> by_key;
  std::set<Key> loading;
  std::uint64_t bytes = 0;
};

PieceCache::PieceCache() {
  static std::mutex mutex;
  static std::weak_ptr<Shared> current;
  static std::uint64_t users = 0;
  const std::lock_guard lock(mutex);
  shared_ = current.lock();
  if (!shared_) current = shared_ = std::make_shared<Shared>();
  user_ = users++;
}

Result<std::shared_ptr<const Bytes>> PieceCache::get(std::size_t part, std::uint64_t piece,
                                                     const Load& load) {
  const Shared::Key key{user_, part, piece};
  std::unique_lock lock(shared_->mutex);
  shared_->loaded.wait(lock, [&] { return !shared_->loading.contains(key); });
  if (const auto found = shared_->by_key.find(key); found != shared_->by_key.end()) {
    shared_->by_use.splice(shared_->by_use.end(), shared_->by_use, found->second);
    return found->second->second;
  }
  const auto bytes = std::make_shared<Bytes>();
  shared_->loading.insert(key);
  lock.unlock();
  const Status outcome = without_exceptions([&] { return load(*bytes); });
  lock.lock();
  shared_->loading.erase(key);
  shared_->loaded.notify_all();
  PERDURE_TRY(outcome);
  shared_->add(key, bytes);
  return bytes;
}

}  // namespace perdure::analysis
