#pragma once

#include <functional>
#include <mutex>
#include <span>

#include "base/clock.hpp"
#include "cluster/fabric/device.hpp"
#include "storage/database/database.hpp"

namespace perdure::fabric {

struct AuditEntry {
  std::uint64_t number = 0;
  WallTime time;
  std::string user;  ///< None for what the service does by itself.
  std::string peer;
  std::string text;
  bool has_failed = false;
};

/// The service's database: JSON records by kind and id, and the audit log. A write has been synced
/// when it returns. Thread-safe.
class Ledger {
 public:
  struct Entry {
    std::string kind;
    std::string id;
    std::string record;  ///< An empty one removes it.
  };

  static constexpr std::uint64_t most_audit_entries = 100'000;

  static Result<std::unique_ptr<Ledger>> open(const std::string& path);
  /// Copies a ledger to a new file, as of one moment, even while it is in use. Checks it first.
  static Status copy(const std::string& from, const std::string& to);

  /// All or nothing.
  Status write(std::span<const Entry> entries, std::span<const AuditEntry> audit = {});
  Status write(const Entry& entry) { return write({&entry, 1}); }
  Result<std::map<std::string, std::string>> read(const std::string& kind);
  /// Replaces its records of all kinds that start so with another ledger's.
  Status take_from(Ledger& other, const std::string& prefix);

  Result<std::uint64_t> audit_count();
  /// Oldest first, from that number on, after skipping some.
  Result<std::vector<AuditEntry>> read_audit(std::uint64_t first, std::uint64_t skipped,
                                             std::uint64_t most);

 private:
  explicit Ledger(Database database) : database_(std::move(database)) {}
  Status write_unlocked(std::span<const Entry> entries, std::span<const AuditEntry> audit);

  std::mutex mutex_;
  Database database_;
};

}  // namespace perdure::fabric
