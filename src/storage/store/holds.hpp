#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include "storage/format/names.hpp"
#include "storage/store/store.hpp"

namespace perdure {

inline constexpr Duration hold_lifetime = std::chrono::minutes(10);

/// Whether a hold still protects anything: it hasn't expired, and its holder isn't known to be
/// dead.
bool is_in_force(const HoldName& hold, WallTime now);

/// The attempts that have a writer's hold in force among these.
std::set<Attempt> running_writers(const std::vector<HoldName>& holds, WallTime now);

/// The holds of one reader or writer, which a thread renews until they are released. Thread-safe.
/// A hold that can't be written, as on a read-only store, is done without.
class Holds {
 public:
  explicit Holds(const Store& store) : store_(store) {}
  /// Releases them all.
  ~Holds();
  Holds(const Holds&) = delete;
  Holds& operator=(const Holds&) = delete;

  /// Keeps a write from being deleted from one tier. False if that has already begun.
  Result<bool> hold_for_reading(Role role, const Series& series, const WriteId& write);
  /// The same for a write whose chunks are being reused. Also false if the hold can't be written.
  bool hold_for_building(Role role, const Series& series, const WriteId& write);
  /// Keeps other jobs from pruning what this attempt is writing, and claims its generation.
  void hold_for_writing(Role role, const Series& series, const Attempt& attempt);

  void release_readers();
  void release_writer(const Series& series);
  void release_all();

 private:
  struct Held {
    Role role;
    Series series;
    HoldName name;
  };

  /// Whether the hold has been written.
  bool take(Role role, const Series& series, HoldName name);
  bool write_out(Held& held);
  void release(const std::function<bool(const Held&)>& chosen);
  void renew_until_stopped();

  const Store& store_;
  std::mutex mutex_;
  std::condition_variable stop_;
  bool stopping_ = false;
  std::list<Held> held_;
  std::jthread renewer_;
};

}  // namespace perdure
