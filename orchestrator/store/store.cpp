#include "orchestrator/store/store.h"

#include <SQLiteCpp/Exception.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cstring>
#include <set>

#include "common/error.h"
#include "common/os/clock.h"
#include "orchestrator/spec/embedded.h"
#include "orchestrator/store/catch_up.h"
#include "orchestrator/store/schema.h"
#include "orchestrator/store/sharing.h"

namespace trawl::store {
namespace {

// 50 random bits keep trial ids apart when stores are merged.
constexpr std::size_t kIdLength = 10;

BadInput no_sweeps(const fs::path& folder) {
  return BadInput{
      fmt::format("there are no sweeps in {}; go to the folder in which you started one, or name the store "
                  "with --store or TRAWL_STORE",
                  folder.string())};
}

BadInput only_for_reading(const std::string& id) {
  return BadInput{
      fmt::format("trawl: sweep {} was imported, so it can only be read; run or steer it from the store that "
                  "it came from",
                  id)};
}

bool is_writable(const fs::path& folder) { return ::access(folder.c_str(), W_OK) == 0; }

}  // namespace

Store Store::locate(const std::optional<std::string>& chosen) {
  if (const auto named = chosen ? chosen : environment_variable("TRAWL_STORE")) return Store(*named);
  for (fs::path folder = fs::current_path();; folder = folder.parent_path()) {
    if (std::error_code unreadable; fs::is_directory(folder / ".trawl", unreadable))
      return Store(folder / ".trawl");
    if (folder == folder.root_path()) return Store(".trawl");
  }
}

bool Store::is_shared() const {
  return environment_variable("TRAWL_SHARED_STORE") == "1" || !is_local_file_system(folder_);
}

bool Store::exists() const {
  check_readable(folder_);
  return fs::is_directory(folder_ / "sweeps");
}

void Store::create() const {
  refuse_newer_database(folder_ / "trawl.db");
  fs::path nearest = folder_;
  for (std::error_code unreadable; !fs::exists(nearest, unreadable);) nearest = nearest.parent_path();
  if (nearest != folder_ && !is_writable(nearest)) {
    throw BadInput(
        fmt::format("trawl: cannot create the store {}: {}; name another folder with --store or TRAWL_STORE",
                    folder_.string(), std::strerror(errno)));
  }
  create_private_store(folder_);
}

std::string Store::keep_program(const fs::path& program) const {
  create();
  std::string bytes = read_file(program);
  const fs::path kept =
      fs::path("programs") / fmt::format("{}-{}", digest_of(bytes), bytes.size()) / program.filename();
  if (!fs::exists(folder_ / kept)) {
    fs::create_directories((folder_ / kept).parent_path());
    create_once(folder_ / kept, std::move(bytes), 0777);
  }
  return kept;
}

std::string Store::keep_reporter() const {
  create();
  return "programs" / unpack_reporter(folder_ / "programs").filename();
}

fs::path unpack_reporter(const fs::path& parent) {
  const std::string source = "worker/python/src/";
  auto files = spec::embedded_files();
  std::erase_if(files, [&](const auto& file) { return !file.first.starts_with(source); });
  std::string all;
  for (const auto& [name, text] : files) all += text;
  fs::path kept = parent / (digest_of(all) + "-python");
  if (fs::exists(kept)) return kept;
  fs::create_directories(parent);
  const TemporaryFolder draft(parent);
  for (const auto& [name, text] : files) {
    const fs::path path = draft.path() / "python" / name.substr(source.size());
    fs::create_directories(path.parent_path());
    write_file(path, std::string(text));
  }
  // Another submission may have got there first.
  if (::rename((draft.path() / "python").c_str(), kept.c_str()) != 0 && !fs::exists(kept))
    throw_system_error("write", kept);
  return kept;
}

SweepFolder Store::own_sweep(const std::string& id) const {
  SweepFolder folder = sweep(id);
  if (folder.import_stamp()) throw only_for_reading(id);
  return folder;
}

void refuse_newer_database(const fs::path& file) {
  try {
    if (std::error_code unreadable; fs::is_regular_file(file, unreadable))
      has_current_schema(Database::open_immutable(file));
  } catch (const SQLite::Exception&) {
    // It is damaged, and the journals hold all that it did.
  }
}

void stamp_submission(spec::Sweep& sweep) {
  if (sweep.imported_from) throw only_for_reading(sweep.id);
  sweep.id = random_name(kIdLength);
  sweep.submitted = wall_time();
  sweep.trawl_version = TRAWL_VERSION;
}

SweepFolder Store::add(const spec::Sweep& added) const {
  create();
  SweepFolder folder = sweep(added.id);
  fs::create_directories(folder.leases());
  fs::create_directories(folder.requests());
  if (!added.controller.empty())
    fs::create_symlink(fs::path("../..") / added.controller, folder.program_link());
  for (const auto& cluster : added.clusters) fs::create_directories(folder.journals(cluster.site.name));
  // Last, because a folder without it is not a sweep.
  create_once(folder.spec_file(), dump(Json(added), 1));
  return folder;
}

std::vector<SweepFolder> Store::sweeps_to_check(const Database& database, const Strings& also) const {
  const Strings ids =
      database.texts("SELECT sweep_id FROM clusters GROUP BY sweep_id HAVING count(finished) = count(*)");
  const std::set<std::string> finished(ids.begin(), ids.end());
  std::vector<SweepFolder> folders;
  for (const auto& entry : fs::directory_iterator(folder_ / "sweeps")) {
    const SweepFolder folder(entry.path());
    if ((!finished.contains(folder.id()) || is_one_of(folder.id(), also)) && fs::exists(folder.spec_file()))
      folders.push_back(folder);
  }
  return folders;
}

// Without working locks even a reader can corrupt a database that is being written. So the published file is
// never written: a private copy is, and then takes its place.
Database Store::open_without_locks(const Strings& also) const {
  const fs::path published = folder_ / "trawl.db";
  Database database = fs::exists(published) ? Database::open_immutable(published) : Database::scratch();
  if (has_current_schema(database) &&
      std::ranges::none_of(sweeps_to_check(database, also),
                           [&](const SweepFolder& folder) { return is_behind(database, folder); })) {
    return database;
  }
  database = database.scratch_copy();
  migrate(database);
  for (const SweepFolder& folder : sweeps_to_check(database, also)) catch_up(database, folder);
  if (is_writable(folder_)) database.publish(published, database_permissions(folder_));
  return database;
}

Database Store::open_database(const Strings& also, double patience) const {
  if (!exists()) throw no_sweeps(folder_);
  const fs::path file = folder_ / "trawl.db";
  try {
    if (is_shared() || !is_writable(folder_)) return open_without_locks(also);
    // SQLite would make it readable by all.
    if (!fs::exists(file)) create_once(file, "", static_cast<mode_t>(database_permissions(folder_)));
    Database database = Database::open_with_locks(file, patience);
    migrate(database);
    for (const SweepFolder& folder : sweeps_to_check(database, also)) catch_up(database, folder);
    return database;
  } catch (const SQLite::Exception& error) {
    const bool damaged = error.getErrorCode() == SQLITE_CORRUPT || error.getErrorCode() == SQLITE_NOTADB;
    throw Failure(fmt::format("{}: {}{}", file.string(), error.what(),
                              damaged ? "; 'trawl rebuild' makes it again from the journals" : ""));
  }
}

std::size_t Store::rebuild_database() const {
  if (!exists()) throw no_sweeps(folder_);
  const fs::path file = folder_ / "trawl.db";
  // It may hold what this release cannot make again.
  refuse_newer_database(file);
  Database database = Database::scratch();
  migrate(database);
  const std::vector<SweepFolder> folders = sweeps_to_check(database, {});
  for (const SweepFolder& folder : folders) catch_up(database, folder);
  // SQLite would play a crashed writer's journal back into the new file.
  fs::remove(folder_ / "trawl.db-journal");
  database.publish(file, database_permissions(folder_));
  return folders.size();
}

Database private_database(const SweepFolder& folder) {
  Database database = Database::scratch();
  migrate(database);
  catch_up(database, folder);
  return database;
}

}  // namespace trawl::store
