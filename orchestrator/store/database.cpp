#include "orchestrator/store/database.h"

#include <SQLiteCpp/Backup.h>
#include <SQLiteCpp/SQLiteCpp.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <set>

#include "common/text/secrets.h"
#include "common/text/text.h"

namespace trawl::store {
namespace {

void bind(SQLite::Statement& statement, int index, const Json& value) {
  if (value.is_number_float()) {
    statement.bind(index, value.get<double>());
  } else if (value.is_number()) {
    statement.bind(index, value.get<std::int64_t>());
  } else if (value.is_boolean()) {
    statement.bind(index, value.get<bool>() ? 1 : 0);
  } else if (!value.is_null()) {
    statement.bind(index, plain_text(value));
  }
}

Json read(const SQLite::Column& column, bool structured) {
  if (column.isNull()) return nullptr;
  if (column.isInteger()) return column.getInt64();
  if (column.isFloat()) return column.getDouble();
  return structured ? Json::parse(column.getText()) : Json(column.getString());
}

std::string file_uri(const fs::path& path) {
  std::string uri = "file:";
  for (char letter : path.string())
    uri += contains("%?#", {&letter, 1}) ? fmt::format("%{:02x}", static_cast<int>(letter))
                                         : std::string{letter};
  return uri;
}

// A statement that is left part-way keeps its read lock.
struct ResetOnExit {
  SQLite::Statement& statement;
  ~ResetOnExit() { statement.tryReset(); }
};

}  // namespace

Row::Row(SQLite::Statement& statement, const Redactor* redactor)
    : statement_(statement), redactor_(redactor) {
  for (int i = 0; i < statement.getColumnCount(); ++i) columns_[statement.getColumnName(i)] = i;
}

const char* Row::first_column() const { return statement_.getColumnName(0); }

const Json* find_field(const Row& row, const char* key, bool structured) {
  const auto column = row.columns_.find(std::string_view(key));
  if (column == row.columns_.end()) return nullptr;
  row.cell_ = read(row.statement_.getColumn(column->second), structured);
  if (row.redactor_ != nullptr && !row.cell_.is_number())
    row.cell_ = row.redactor_->hide(std::move(row.cell_));
  return row.cell_.is_null() ? nullptr : &row.cell_;
}

Json Row::as_object() const {
  Json object = Json::object();
  for (const auto& [name, index] : columns_) {
    const Json* value = find_field(*this, name.c_str(), false);
    object[name] = value == nullptr ? Json() : *value;
  }
  return object;
}

Database::Database(const std::string& name, int flags)
    : connection_(std::make_unique<SQLite::Database>(name, flags)) {}
Database::Database(Database&&) noexcept = default;
Database::~Database() = default;

Database& Database::operator=(Database&& other) noexcept {
  // A connection cannot close while it has statements.
  statements_ = std::move(other.statements_);
  connection_ = std::move(other.connection_);
  redactor_ = std::move(other.redactor_);
  return *this;
}

Database Database::scratch() { return {"", SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE}; }

Database Database::open_with_locks(const fs::path& path, double patience) {
  Database database(path, SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE);
  database.connection_->setBusyTimeout(static_cast<int>(patience * 1000));
  return database;
}

Database Database::open_immutable(const fs::path& path) {
  return {file_uri(path) + "?immutable=1", SQLite::OPEN_READONLY | SQLite::OPEN_URI};
}

Database Database::scratch_copy() const {
  Database copy = scratch();
  SQLite::Backup(*copy.connection_, *connection_).executeStep();
  copy.redactor_ = redactor_;
  return copy;
}

void Database::hide_secrets(const Redactor& redactor) { redactor_ = std::make_shared<Redactor>(redactor); }

void Database::publish(const fs::path& path, fs::perms permissions) const {
  const TemporaryFolder folder(path.parent_path());
  const fs::path draft = folder.path() / path.filename();
  {
    const Database target(file_uri(draft) + "?nolock=1",
                          SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE | SQLite::OPEN_URI);
    SQLite::Backup(*target.connection_, *connection_).executeStep();
  }
  fs::permissions(draft, permissions);
  fs::rename(draft, path);
}

int Database::schema_version() const { return connection_->execAndGet("PRAGMA user_version").getInt(); }

std::int64_t Database::changes() const { return connection_->getTotalChanges(); }

void Database::execute_script(const std::string& sql) { connection_->exec(sql); }

SQLite::Statement& Database::prepare(const std::string& sql, const Json& values) const {
  auto& statement = statements_[sql];
  if (!statement) statement = std::make_unique<SQLite::Statement>(*connection_, sql);
  statement->clearBindings();
  for (const auto& [name, value] : values.items()) {
    if (const int index = statement->getIndex((":" + name).c_str()); index != 0)
      bind(*statement, index, value);
  }
  return *statement;
}

int Database::execute(const std::string& sql, const Json& values) {
  const ResetOnExit running{prepare(sql, values)};
  return running.statement.exec();
}

void Database::each(const std::string& sql, const Json& values,
                    const std::function<void(const Row&)>& visit) const {
  const ResetOnExit running{prepare(sql, values)};
  const Row row(running.statement, redactor_.get());
  while (running.statement.executeStep()) visit(row);
}

void Database::transaction(const std::function<void()>& work) {
  SQLite::Transaction transaction(*connection_, SQLite::TransactionBehavior::IMMEDIATE);
  work();
  transaction.commit();
}

}  // namespace trawl::store
