#include "storage/database/database.hpp"

#include <sqlite3.h>

#include "base/text.hpp"

namespace perdure {
namespace {

constexpr int patience_with_locks_ms = 10'000;

Error failure_of(sqlite3* connection) {
  const char* const path = sqlite3_db_filename(connection, "main");
  Error error{ErrorKind::io, sqlite3_errmsg(connection), path == nullptr ? "" : path};
  switch (sqlite3_errcode(connection)) {
    case SQLITE_ERROR:
    case SQLITE_AUTH:
      error.kind = ErrorKind::invalid_argument;
      return error;
    case SQLITE_FULL:
      error.kind = ErrorKind::no_space;
      break;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      error.kind = ErrorKind::damaged;
      break;
    case SQLITE_BUSY:
      error.kind = ErrorKind::busy;
      break;
    default:
      break;
  }
  return error.within(fmt::format("cannot use {}", error.path));
}

/// Whether it is more than blanks and comments.
bool has_statement(sqlite3* connection, std::string_view sql) {
  if (trimmed(sql).empty()) return false;
  sqlite3_stmt* prepared = nullptr;
  const int code =
      sqlite3_prepare_v2(connection, sql.data(), static_cast<int>(sql.size()), &prepared, nullptr);
  const bool found = code != SQLITE_OK || prepared != nullptr;
  sqlite3_finalize(prepared);
  return found;
}

}  // namespace

void Statement::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

void Statement::reset() { sqlite3_reset(statement_.get()); }

void Statement::bind_integer(int index, std::int64_t value) {
  sqlite3_bind_int64(statement_.get(), index + 1, value);
}

void Statement::bind_real(int index, double value) {
  sqlite3_bind_double(statement_.get(), index + 1, value);
}

void Statement::bind_text(int index, std::string_view value) {
  sqlite3_bind_text64(statement_.get(), index + 1, value.empty() ? "" : value.data(), value.size(),
                      SQLITE_TRANSIENT, SQLITE_UTF8);
}

void Statement::bind_blob(int index, ByteView value) {
  sqlite3_bind_blob64(statement_.get(), index + 1, value.data(), value.size(), SQLITE_TRANSIENT);
}

Result<bool> Statement::next() {
  const int code = sqlite3_step(statement_.get());
  if (code == SQLITE_ROW || code == SQLITE_DONE) return code == SQLITE_ROW;
  Error error = failure_of(sqlite3_db_handle(statement_.get()));
  reset();
  return error;
}

Status Statement::run() {
  return each([](const Statement&) {});
}

int Statement::columns() const { return sqlite3_column_count(statement_.get()); }

std::string Statement::name(int column) const {
  return sqlite3_column_name(statement_.get(), column);
}

Statement::Type Statement::type(int column) const {
  switch (sqlite3_column_type(statement_.get(), column)) {
    case SQLITE_NULL:
      return Type::null;
    case SQLITE_INTEGER:
      return Type::integer;
    case SQLITE_FLOAT:
      return Type::real;
    default:
      return Type::text;
  }
}

std::int64_t Statement::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

double Statement::real(int column) const { return sqlite3_column_double(statement_.get(), column); }

std::string Statement::text(int column) const {
  const auto* const text =
      reinterpret_cast<const char*>(sqlite3_column_text(statement_.get(), column));
  if (text == nullptr) return "";
  return {text, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

ByteView Statement::blob(int column) const {
  const auto* const bytes =
      static_cast<const std::byte*>(sqlite3_column_blob(statement_.get(), column));
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

Result<Database> Database::open(const std::string& path, const DatabaseFormat& format,
                                Access access) {
  int flags = SQLITE_OPEN_NOMUTEX;
  flags |= access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE;
  if (access == Access::create) flags |= SQLITE_OPEN_CREATE;
  sqlite3* connection = nullptr;
  // Some relative names mean something else to SQLite.
  const std::string name = path.starts_with('/') ? path : "./" + path;
  const int code = sqlite3_open_v2(name.c_str(), &connection, flags,
                                   format.written_once ? "unix-none" : nullptr);
  Database database;
  database.connection_.reset(connection);
  if (code != SQLITE_OK) return system_failure("open", path, sqlite3_system_errno(connection));
  sqlite3_busy_timeout(connection, patience_with_locks_ms);
  PERDURE_TRY(database.run("PRAGMA trusted_schema = OFF"));
  if (format.written_once && access != Access::read) {
    PERDURE_TRY(database.run("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"));
  }
  PERDURE_TRY(database.check_format(path, format, access));
  return database;
}

Status Database::check_format(const std::string& path, const DatabaseFormat& format,
                              Access access) {
  PERDURE_ASSIGN(const std::int64_t id, number("PRAGMA application_id"));
  PERDURE_ASSIGN(const std::int64_t version, number("PRAGMA user_version"));
  PERDURE_ASSIGN(const std::int64_t tables, number("SELECT count(*) FROM sqlite_schema"));
  if (tables == 0 && access == Access::create) {
    const std::string sql = fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}; {}",
                                        format.id, format.version, format.schema);
    return transaction([&] { return run(sql.c_str()); });
  }
  if (id != format.id) return make_error(ErrorKind::mismatch, "{} is not {}", path, format.name);
  if (version <= format.version) return {};
  return make_error(ErrorKind::unsupported,
                    "{} has format {}, and this release reads up to {}; use a newer Perdure", path,
                    version, format.version);
}

Status Database::run(const char* sql) {
  if (sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr) == SQLITE_OK) return {};
  return failure_of(connection_.get());
}

Result<Statement> Database::prepare(std::string_view sql) {
  sqlite3_stmt* prepared = nullptr;
  const char* rest = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &prepared,
                         &rest) != SQLITE_OK) {
    return failure_of(connection_.get());
  }
  Statement statement;
  statement.statement_.reset(prepared);
  if (prepared == nullptr || has_statement(connection_.get(), sql.substr(rest - sql.data()))) {
    return Error{ErrorKind::invalid_argument, "give exactly one SQL statement"};
  }
  return statement;
}

Result<std::int64_t> Database::number(std::string_view sql) {
  PERDURE_ASSIGN(Statement statement, prepare(sql));
  PERDURE_ASSIGN(const bool has_row, statement.next());
  return has_row ? statement.integer(0) : 0;
}

void Database::forbid_changes() {
  const auto judge = [](void*, int action, const char*, const char*, const char*, const char*) {
    const bool reads = action == SQLITE_SELECT || action == SQLITE_READ ||
                       action == SQLITE_FUNCTION || action == SQLITE_RECURSIVE;
    return reads ? SQLITE_OK : SQLITE_DENY;
  };
  sqlite3_set_authorizer(connection_.get(), judge, nullptr);
  sqlite3_limit(connection_.get(), SQLITE_LIMIT_ATTACHED, 0);
}

}  // namespace perdure
