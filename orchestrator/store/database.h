// One connection to SQLite. Statements take their :named values from a JSON object and give rows as structs.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "common/json.h"
#include "common/os/files.h"
#include "common/text/text.h"

namespace SQLite {
class Database;
class Statement;
}  // namespace SQLite

namespace trawl {
class Redactor;
}  // namespace trawl

namespace trawl::store {

// The row that a statement has come to.
class Row {
 public:
  Row(SQLite::Statement& statement, const Redactor* redactor);

  // Fills a struct's TRAWL_FIELDS from the columns of those names. Any other type is the first column.
  template <typename T>
  T as() const {
    T value{};
    if constexpr (requires { read_fields(*this, value); }) {
      read_fields(*this, value);
    } else {
      read_field(*this, first_column(), value);
    }
    return value;
  }

  template <typename T>
  std::optional<T> get(const char* column) const {
    std::optional<T> value;
    read_field(*this, column, value);
    return value;
  }

  // Every column, for a table that is passed on as it is.
  Json as_object() const;

  // Valid until the next call.
  friend const Json* find_field(const Row& row, const char* key, bool structured);

 private:
  const char* first_column() const;

  SQLite::Statement& statement_;
  const Redactor* redactor_;
  std::map<std::string, int, std::less<>> columns_;
  mutable Json cell_;
};

class Database {
 public:
  // Empty, private to this process, and gone with it.
  static Database scratch();
  // In place, under SQLite's locks. Waits `patience` seconds for another process to let go.
  static Database open_with_locks(const fs::path& path, double patience);
  // A file that is only ever replaced, never changed. Takes no locks.
  static Database open_immutable(const fs::path& path);

  Database(Database&&) noexcept;
  Database& operator=(Database&&) noexcept;
  ~Database();

  Database scratch_copy() const;
  // Replaces `path` in one step.
  void publish(const fs::path& path, fs::perms permissions) const;

  // From now on, rows and texts come with their secrets hidden. What is stored does not change.
  void hide_secrets(const Redactor& redactor);

  int schema_version() const;
  // Grows whenever this connection changes a row.
  std::int64_t changes() const;
  void execute_script(const std::string& sql);
  // Returns how many rows it changed.
  int execute(const std::string& sql, const Json& values = {});
  void each(const std::string& sql, const Json& values, const std::function<void(const Row&)>& visit) const;
  template <typename T>
  std::vector<T> all(const std::string& sql, const Json& values = {}) const {
    std::vector<T> rows;
    each(sql, values, [&](const Row& row) { rows.push_back(row.as<T>()); });
    return rows;
  }
  template <typename T>
  std::optional<T> one(const std::string& sql, const Json& values = {}) const {
    std::optional<T> found;
    each(sql, values, [&](const Row& row) { found = row.as<T>(); });
    return found;
  }
  Strings texts(const std::string& sql, const Json& values = {}) const {
    return all<std::string>(sql, values);
  }
  bool has_any(const std::string& sql, const Json& values) const { return one<int>(sql, values).has_value(); }

  // All of `work` or none of it.
  void transaction(const std::function<void()>& work);

 private:
  Database(const std::string& name, int flags);
  SQLite::Statement& prepare(const std::string& sql, const Json& values) const;

  std::unique_ptr<SQLite::Database> connection_;
  mutable std::map<std::string, std::unique_ptr<SQLite::Statement>> statements_;
  std::shared_ptr<const Redactor> redactor_;
};

}  // namespace trawl::store
