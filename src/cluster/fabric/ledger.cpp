#include "cluster/fabric/ledger.hpp"

#include <fcntl.h>

#include <cerrno>

#include "base/descriptor.hpp"
#include "base/file_system.hpp"
#include "base/host.hpp"

namespace perdure::fabric {
namespace {

constexpr DatabaseFormat ledger_format{"the state of a fabric service", 0x50644662, 1, R"(
  CREATE TABLE records (kind TEXT, id TEXT, record TEXT NOT NULL, PRIMARY KEY (kind, id))
    WITHOUT ROWID;
  CREATE TABLE audit (number INTEGER PRIMARY KEY, unix_ns INTEGER, user TEXT, peer TEXT,
                      text TEXT, failed INTEGER);)"};

/// It holds the hashes of passwords. SQLite gives its other files the same mode.
Result<Descriptor> create_private(const std::string& path) {
  Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file.valid()) return system_failure("create", path, errno);
  return file;
}

}  // namespace

Result<std::unique_ptr<Ledger>> Ledger::open(const std::string& path) {
  if (const Status made = status_of(create_private(path)); !made.is(ErrorKind::exists)) {
    PERDURE_TRY(made);
  }
  PERDURE_ASSIGN(Database database, Database::open(path, ledger_format, Database::Access::create));
  PERDURE_TRY(database.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"));
  return std::unique_ptr<Ledger>(new Ledger(std::move(database)));
}

Status Ledger::copy(const std::string& from, const std::string& to) {
  PERDURE_ASSIGN(Database source, Database::open(from, ledger_format, Database::Access::read));
  PERDURE_ASSIGN(const std::int64_t faults, source.number("SELECT count(*) FROM "
                                                          "pragma_integrity_check WHERE "
                                                          "integrity_check <> 'ok'"));
  if (faults > 0) return make_error(ErrorKind::damaged, "{} is damaged", from);
  FileSystem& files = real_file_system();
  const std::string draft = fmt::format("{}.{:016x}.part", to, random_id());
  PERDURE_ASSIGN(const Descriptor file, create_private(draft));
  Status done = source.execute("VACUUM INTO ?", draft.starts_with('/') ? draft : "./" + draft);
  if (done.ok() && ::fsync(file.get()) != 0) done = system_failure("sync", draft, errno);
  if (done.ok()) done = files.link(draft, to);
  (void)files.remove_file(draft);
  PERDURE_TRY(done);
  return files.sync_directory(parent_of(to).empty() ? "." : parent_of(to));
}

Status Ledger::write(std::span<const Entry> entries, std::span<const AuditEntry> audit) {
  if (entries.empty() && audit.empty()) return {};
  const std::lock_guard lock(mutex_);
  return database_.transaction([&] { return write_unlocked(entries, audit); });
}

Status Ledger::write_unlocked(std::span<const Entry> entries, std::span<const AuditEntry> audit) {
  PERDURE_ASSIGN(Statement put, database_.prepare("REPLACE INTO records VALUES (?, ?, ?)"));
  PERDURE_ASSIGN(Statement drop, database_.prepare("DELETE FROM records WHERE kind=? AND id=?"));
  for (const Entry& entry : entries) {
    PERDURE_TRY(entry.record.empty() ? drop.with(entry.kind, entry.id).run()
                                     : put.with(entry.kind, entry.id, entry.record).run());
  }
  if (audit.empty()) return {};
  PERDURE_ASSIGN(Statement add, database_.prepare("INSERT INTO audit VALUES (NULL,?,?,?,?,?)"));
  for (const AuditEntry& entry : audit) {
    const std::int64_t time = entry.time.time_since_epoch().count();
    PERDURE_TRY(add.with(time, entry.user, entry.peer, entry.text, entry.has_failed).run());
  }
  return database_.execute("DELETE FROM audit WHERE number <= last_insert_rowid() - ?",
                           most_audit_entries);
}

Result<std::map<std::string, std::string>> Ledger::read(const std::string& kind) {
  const std::lock_guard lock(mutex_);
  PERDURE_ASSIGN(Statement rows, database_.prepare("SELECT id, record FROM records WHERE kind=?"));
  std::map<std::string, std::string> records;
  const auto take = [&](const Statement& row) { records[row.text(0)] = row.text(1); };
  PERDURE_TRY(rows.with(kind).each(take));
  return records;
}

Status Ledger::take_from(Ledger& other, const std::string& prefix) {
  const std::scoped_lock lock(mutex_, other.mutex_);
  PERDURE_ASSIGN(Statement rows,
                 other.database_.prepare("SELECT * FROM records WHERE instr(kind, ?) = 1"));
  std::vector<Entry> entries;
  PERDURE_TRY(rows.with(prefix).each([&](const Statement& row) {
    entries.push_back({row.text(0), row.text(1), row.text(2)});
  }));
  return database_.transaction([&]() -> Status {
    PERDURE_TRY(database_.execute("DELETE FROM records WHERE instr(kind, ?) = 1", prefix));
    return write_unlocked(entries, {});
  });
}

Result<std::uint64_t> Ledger::audit_count() {
  const std::lock_guard lock(mutex_);
  PERDURE_ASSIGN(const std::int64_t count, database_.number("SELECT count(*) FROM audit"));
  return static_cast<std::uint64_t>(count);
}

Result<std::vector<AuditEntry>> Ledger::read_audit(std::uint64_t first, std::uint64_t skipped,
                                                   std::uint64_t most) {
  const std::lock_guard lock(mutex_);
  PERDURE_ASSIGN(Statement rows, database_.prepare("SELECT * FROM audit WHERE number >= ? "
                                                   "ORDER BY number LIMIT ? OFFSET ?"));
  std::vector<AuditEntry> entries;
  const auto take = [&](const Statement& row) {
    entries.push_back({static_cast<std::uint64_t>(row.integer(0)),
                       WallTime(Duration(row.integer(1))), row.text(2), row.text(3), row.text(4),
                       row.integer(5) != 0});
  };
  PERDURE_TRY(rows.with(first, most, skipped).each(take));
  return entries;
}

}  // namespace perdure::fabric
