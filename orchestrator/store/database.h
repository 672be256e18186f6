// One connection to SQLite. Statements take their :named values from a JSON object and give rows as objects.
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

// By column name. Columns that hold JSON are parsed.
using Row = Json;

template <typename T>
std::optional<T> field(const Row& row, const char* name) {
  std::optional<T> value;
  read_field(row, name, value);
  return value;
}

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
  std::vector<Row> all(const std::string& sql, const Json& values) const;
  // The first column of each row.
  Strings texts(const std::string& sql, const Json& values = {}) const;
  // Null if there is none.
  Row one(const std::string& sql, const Json& values = {}) const;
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
