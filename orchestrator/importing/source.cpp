#include "orchestrator/importing/source.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include "common/error.h"
#include "common/records/journal.h"
#include "orchestrator/analysis/results/configurations.h"
#include "orchestrator/importing/export_file.h"
#include "orchestrator/importing/record_fields.h"
#include "orchestrator/spec/yaml/document.h"
#include "orchestrator/store/imported.h"
#include "orchestrator/store/queries.h"
#include "orchestrator/store/store.h"

namespace trawl::importing {
namespace {

constexpr std::size_t kLongestId = 64;
constexpr std::string_view kDatabaseMagic = "SQLite format 3";

// With no hyphen, so that one sweep's id and a hyphen never begin another's trial.
bool is_plain_id(std::string_view text) {
  return !text.empty() && text.size() <= kLongestId && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_';
  });
}

void check_sweep_id(const std::string& id) {
  if (!is_plain_id(id)) throw BadInput(fmt::format("{:.80} cannot be a sweep's id", dump(Json(id))));
}

void check_cluster_name(const std::string& name) { spec::scalar_node(name, {"a cluster"}).name(); }

// Else a record could change a trial of some other sweep.
void check_member(const Json& name, const std::string& prefix) {
  const std::string text = plain_text(name);
  if (!name.is_string() || !text.starts_with(prefix) || !is_plain_id(text.substr(prefix.size())))
    throw BadInput(fmt::format("{:.80} is not of its sweep, whose names are like {}a1", dump(name), prefix));
}

void check_record(const Json& record, const std::string& sweep) {
  if (const Json job = record.value("job", Json()); !job.is_null()) check_member(job, "trawl-" + sweep + "-");
  for (const char* name : {"trial", "trial_id", "trials", "blamed"}) {
    const auto found = record.find(name);
    if (found == record.end()) continue;
    for (const auto& [key, value] : found->items())
      check_member(found->is_object() ? Json(key) : value, sweep + "-");
  }
}

void add_row(store::Trial row, FoundSweep& sweep) {
  check_record(row, sweep.id);
  check_cluster_name(row.cluster);
  sweep.rows.push_back(std::move(row));
}

// The last line may be unfinished, as its writer may be at work. A bad line before it is damage.
CheckedJournal check_journal(const store::JournalFile& file, const std::string& sweep) {
  const std::int64_t end = file.seal.value_or(File(file.path, O_RDONLY).size());
  CheckedJournal journal{.path = file.path, .sealed = file.seal.has_value()};
  journal.length = read_journal(file.path, 0, end, [&](const Json& record) {
    check_record(record, sweep);
    check_record_fields(record);
    journal.time = record.value("time", journal.time);
    return true;
  });
  if (file.seal ? journal.length != end
                : contains(File(file.path, O_RDONLY).read(journal.length, end - journal.length), "\n")) {
    throw BadInput(fmt::format("{} is damaged at byte {}; what comes before can be had through a JSON export",
                               file.path.string(), journal.length));
  }
  return journal;
}

std::vector<FoundSweep> sweeps_of_rows(std::vector<store::Trial> rows) {
  std::map<std::string, FoundSweep> by_id;
  for (store::Trial& row : rows) {
    const std::string id = row.sweep_id;
    check_sweep_id(id);
    FoundSweep& sweep = by_id.try_emplace(id, FoundSweep{id, row.sweep}).first->second;
    add_row(std::move(row), sweep);
  }
  std::vector<FoundSweep> sweeps;
  sweeps.reserve(by_id.size());
  for (auto& entry : by_id) sweeps.push_back(std::move(entry.second));
  return sweeps;
}

std::vector<FoundSweep> read_lone_database(const fs::path& file) {
  const store::Database database = store::copy_foreign_database(file);
  std::vector<store::Trial> rows;
  for (const auto& id : store::list_sweeps(database)) {
    analysis::trials_of(database,
                        {.id = id})([&](const store::Trial& row) { rows.push_back(checked_result(row)); });
  }
  return sweeps_of_rows(std::move(rows));
}

bool is_database(const fs::path& file) {
  return fs::is_regular_file(file) && File(file, O_RDONLY).read(0, kDatabaseMagic.size()) == kDatabaseMagic;
}

std::vector<FoundSweep> read_store(const fs::path& folder, const std::optional<std::string>& only) {
  // The journals are the record, so all that matters of the database is that it is not a newer release's.
  store::refuse_newer_database(folder / "trawl.db");
  std::set<fs::path> paths(fs::directory_iterator(folder / "sweeps"), {});
  if (only && paths.contains(folder / "sweeps" / *only)) paths = {folder / "sweeps" / *only};
  std::vector<FoundSweep> sweeps;
  for (const fs::path& path : paths) {
    const store::SweepFolder sweep(path);
    if (fs::is_regular_file(sweep.spec_file())) sweeps.push_back(read_sweep_folder(sweep));
  }
  return sweeps;
}

std::vector<FoundSweep> read_store_or_database(const fs::path& path, const std::optional<std::string>& only) {
  if (!fs::is_directory(path)) {
    const fs::path folder = fs::absolute(path).parent_path();
    return path.filename() == "trawl.db" && fs::is_directory(folder / "sweeps") ? read_store(folder, only)
                                                                                : read_lone_database(path);
  }
  for (const fs::path& folder : {path / ".trawl", path}) {
    if (fs::is_directory(folder / "sweeps")) return read_store(folder, only);
    if (fs::is_regular_file(folder / "trawl.db")) return read_lone_database(folder / "trawl.db");
  }
  throw BadInput("it is not a store, which has a trawl.db or a folder named sweeps");
}

void keep_only(const std::string& wanted, std::vector<FoundSweep>& sweeps) {
  std::set<std::string> names;
  for (const FoundSweep& sweep : sweeps) names.insert(sweep.name);
  std::erase_if(sweeps, [&](const FoundSweep& sweep) { return sweep.id != wanted && sweep.name != wanted; });
  if (sweeps.empty())
    throw BadInput(
        fmt::format("it has no sweep '{}'; {}", wanted, suggest(wanted, {names.begin(), names.end()})));
}

}  // namespace

FoundSweep read_sweep_folder(const store::SweepFolder& folder) {
  const spec::Sweep frozen = folder.read_spec();
  check_sweep_id(frozen.id);
  if (frozen.id != folder.id())
    throw BadInput(fmt::format("{} is that of another sweep", folder.spec_file().string()));
  FoundSweep sweep{frozen.id, frozen.name};
  for (const spec::Cluster& cluster : frozen.clusters) {
    const std::string& name = cluster.site.name;
    check_cluster_name(name);
    if (cluster.site.scheduler != kUnknownScheduler) sweep.spec = frozen;
    // Some ways of copying drop empty folders.
    if (!fs::exists(folder.journals(name))) continue;
    for (const store::JournalFile& file : folder.list_journals(name)) {
      if (!fs::is_regular_file(file.path))
        throw BadInput(fmt::format("{} is not a file", file.path.string()));
      const CheckedJournal journal = check_journal(file, sweep.id);
      if (file.path != folder.import_journal(name)) {
        sweep.journals[name][file.path.filename()] = journal;
        continue;
      }
      read_journal(file.path, [&](const Json& record) {
        if (record["type"] == store::kTrialImported) add_row(checked_result(record), sweep);
      });
    }
  }
  return sweep;
}

std::vector<FoundSweep> read_source(const fs::path& path, const std::optional<std::string>& only) {
  std::error_code unreadable;
  const bool is_export = !fs::is_directory(path, unreadable) && path.extension() != ".db" &&
                         (::access(path.c_str(), R_OK) != 0 || !is_database(path));
  auto rows = is_export ? read_export(path) : std::vector<store::Trial>{};
  try {
    std::vector<FoundSweep> sweeps =
        is_export ? sweeps_of_rows(std::move(rows)) : read_store_or_database(path, only);
    if (sweeps.empty()) throw BadInput("it has no sweeps");
    if (only) keep_only(*only, sweeps);
    return sweeps;
  } catch (const std::exception& error) {
    throw BadInput(fmt::format("{}: {}. Nothing was imported", path.string(), error.what()));
  }
}

}  // namespace trawl::importing
