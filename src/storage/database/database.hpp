#pragma once

// SQLite, for what one host keeps and queries. Nothing across nodes rests on it.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/bytes.hpp"
#include "base/result.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace perdure {

struct ComputedTable;

/// A prepared statement, which its database must outlive. Columns and parameters count from 0.
class Statement {
 public:
  enum class Type : std::uint8_t { null, integer, real, text };

  /// Starts it anew, with these values.
  template <class... Values>
  Statement& with(const Values&... values) {
    reset();
    [[maybe_unused]] int index = 0;
    (bind(index++, values), ...);
    return *this;
  }
  template <class Value>
  void bind(int index, const Value& value) {
    if constexpr (std::is_floating_point_v<Value>) {
      bind_real(index, value);
    } else if constexpr (std::is_integral_v<Value>) {
      bind_integer(index, static_cast<std::int64_t>(value));
    } else if constexpr (std::is_convertible_v<Value, ByteView>) {
      bind_blob(index, value);
    } else {
      bind_text(index, value);
    }
  }
  void reset();

  /// Whether there is another row.
  Result<bool> next();
  Status run();
  /// Calls `visit(*this)` for each row.
  template <class Visit>
  Status each(Visit visit) {
    while (true) {
      PERDURE_ASSIGN(const bool has_row, next());
      if (!has_row) return {};
      visit(*this);
    }
  }

  int columns() const;
  std::string name(int column) const;
  Type type(int column) const;
  std::int64_t integer(int column) const;
  double real(int column) const;
  std::string text(int column) const;
  /// Valid until the next row.
  ByteView blob(int column) const;

 private:
  friend class Database;
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  void bind_integer(int index, std::int64_t value);
  void bind_real(int index, double value);
  void bind_text(int index, std::string_view value);
  void bind_blob(int index, ByteView value);

  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

/// What marks a file as a database of one kind.
struct DatabaseFormat {
  std::string_view name;  ///< For a user.
  std::int32_t id = 0;
  std::int32_t version = 1;
  const char* schema = "";
  /// Nobody reads it until it is complete, and then it never changes. It takes no locks, which
  /// some parallel file systems lack, and has no journal: its writer syncs it, or deletes it.
  bool written_once = false;
};

/// For one thread at a time.
class Database {
 public:
  enum class Access : std::uint8_t { read, write, create };

  /// With `create`, an empty or missing file is given the schema. Refuses any other kind of file,
  /// and a newer version.
  static Result<Database> open(const std::string& path, const DatabaseFormat& format,
                               Access access);

  /// Any number of statements, whose rows are dropped.
  Status run(const char* sql);
  /// Exactly one statement.
  Result<Statement> prepare(std::string_view sql);
  template <class... Values>
  Status execute(std::string_view sql, const Values&... values) {
    PERDURE_ASSIGN(Statement statement, prepare(sql));
    return statement.with(values...).run();
  }
  /// The first column of the first row, or 0.
  Result<std::int64_t> number(std::string_view sql);

  /// Keeps all that `body` writes, or nothing.
  template <class Body>
  Status transaction(Body body) {
    PERDURE_TRY(run("BEGIN IMMEDIATE"));
    Status done = body();
    if (done.ok()) done = run("COMMIT");
    if (!done.ok()) (void)run("ROLLBACK");
    return done;
  }

  /// For as long as this connection lasts.
  Status offer(ComputedTable table);

  /// From now on, no statement can change a file, or open another.
  void forbid_changes();

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
  };

  Status check_format(const std::string& path, const DatabaseFormat& format, Access access);

  std::unique_ptr<sqlite3, Close> connection_;
};

}  // namespace perdure
