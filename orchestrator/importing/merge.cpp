#include "orchestrator/importing/merge.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <boost/algorithm/string/erase.hpp>
#include <boost/crc.hpp>
#include <set>

#include "common/records/journal.h"
#include "common/records/stored_json.h"
#include "common/text/units.h"
#include "orchestrator/analysis/results/best.h"
#include "orchestrator/analysis/results/status.h"
#include "orchestrator/importing/export_file.h"
#include "orchestrator/importing/rows.h"

namespace trawl::importing {
namespace {

void each_chunk(const fs::path& path, std::int64_t length, const std::function<void(std::string&)>& take) {
  const File file(path, O_RDONLY);
  for (std::int64_t at = 0; at < length; at += kMebibyte) {
    std::string bytes = file.read(at, std::min(kMebibyte, length - at));
    take(bytes);
  }
}

// In order, from the folder down.
std::set<fs::path> files_under(const fs::path& folder) {
  std::set<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files.insert(entry.path().lexically_relative(folder));
  }
  return files;
}

// Without whatever could run, reach another machine, be reused as one's own result, or be a secret.
spec::Sweep disarmed(spec::Sweep sweep) {
  sweep.controller = sweep.runner = sweep.reporter = sweep.notify = "";
  sweep.search_paths.clear();
  sweep.imported_from.reset();
  for (spec::Cluster& cluster : sweep.clusters) {
    spec::Site& site = cluster.site;
    cluster.fingerprint = cluster.remote_workload = site.ssh = site.workdir = site.worker = "";
    cluster.copy = site.ssh_options = site.setup = {};
    site.scheduler_env.clear();
    site.controller = spec::driver::kNone;
  }
  return sweep;
}

void add_missing_clusters(const spec::Sweep& from, spec::Sweep& to) {
  for (const spec::Cluster& cluster : from.clusters) {
    if (std::ranges::none_of(to.clusters,
                             [&](const auto& one) { return one.site.name == cluster.site.name; }))
      to.clusters.push_back(cluster);
  }
}

// Journals only grow, so of two copies the longer holds both. A sealed one is final.
void take_longer_journals(const FoundSweep& from, FoundSweep& to) {
  for (const auto& [cluster, journals] : from.journals) {
    for (const auto& [name, journal] : journals) {
      CheckedJournal& kept = to.journals[cluster].try_emplace(name, journal).first->second;
      if (std::pair(journal.sealed, journal.length) >= std::pair(kept.sealed, kept.length)) kept = journal;
    }
  }
}

// Returns the time of the last record.
double copy_journals(const FoundSweep& sweep, const store::SweepFolder& draft) {
  double time = 0;
  for (const auto& [cluster, journals] : sweep.journals) {
    fs::create_directories(draft.journals(cluster));
    for (const auto& [name, journal] : journals) {
      File copy(draft.journals(cluster) / name, O_WRONLY | O_CREAT | O_EXCL);
      each_chunk(journal.path, journal.length, [&](std::string& bytes) { copy.write(bytes); });
      copy.sync();
      if (journal.sealed) store::SweepFolder::seal(copy.path(), journal.length);
      time = std::max(time, journal.time);
    }
  }
  return time;
}

store::Database load_draft(const store::SweepFolder& draft, const spec::Sweep& sweep) {
  for (const spec::Cluster& cluster : sweep.clusters)
    fs::create_directories(draft.journals(cluster.site.name));
  replace_file(draft.spec_file(), dump(Json(sweep), 1));
  return store::private_database(draft);
}

std::int64_t checksum_of_files(const fs::path& folder) {
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693> sum;
  for (const fs::path& file : files_under(folder)) {
    each_chunk(folder / file, static_cast<std::int64_t>(fs::file_size(folder / file)),
               [&](std::string& bytes) { sum.process_bytes(bytes.data(), bytes.size()); });
  }
  return static_cast<std::int64_t>(sum.checksum() >> 1);
}

void check_winners(const store::Database& database, const spec::Sweep& sweep,
                   const store::TrialEnds& trials) {
  for (const spec::Cluster& cluster : sweep.clusters) {
    for (const store::OpenedStage& stage : store::load_stages(database, {sweep.id, cluster.site.name})) {
      if (!stage.decision) continue;
      for (const store::Winner& winner : stage.decision->winners) {
        if (!trials.contains(winner.trial)) throw BadInput("a stage's winner is not one of its trials");
      }
    }
  }
}

// Writes the folder that the sweep is to have: what an earlier import brought, with what this one adds.
store::TrialEnds write_draft(FoundSweep held, FoundSweep found, const store::SweepFolder& draft,
                             const std::string& origin) {
  take_longer_journals(held, found);
  const double time = copy_journals(found, draft);
  std::optional<spec::Sweep> frozen = held.spec ? held.spec : found.spec;
  // The store on a cluster behind SSH has that cluster's part alone.
  if (frozen && found.spec) add_missing_clusters(*found.spec, *frozen);
  const store::TrialEnds in_journals =
      frozen ? store::list_trial_ends(load_draft(draft, *frozen), found.id) : store::TrialEnds{};
  const std::vector<store::Trial> rows =
      newest_rows(std::move(held.rows), std::move(found.rows), in_journals);
  if (frozen && !rows.empty()) add_missing_clusters(sweep_of_rows(rows), *frozen);
  spec::Sweep sweep = disarmed(frozen ? *frozen : sweep_of_rows(rows));

  store::Database database = load_draft(draft, sweep);
  for (const spec::Cluster& cluster : sweep.clusters) {
    JournalWriter journal(draft.import_journal(cluster.site.name));
    database.transaction([&] {
      record_rows(database, sweep, cluster.site.name, rows, time,
                  [&](const Json& record) { journal.append(record); });
    });
    journal.sync();
  }
  replace_file(draft.import_stamp_file(), std::to_string(checksum_of_files(draft.path())));
  sweep.imported_from = origin;
  replace_file(draft.spec_file(), dump(Json(sweep), 1));

  // What would make these fail must not get into the store.
  analysis::trials_of(database, sweep)([](const store::Trial& trial) { checked_result(trial); });
  analysis::best_results(database, sweep);
  analysis::sweep_status(database, draft, sweep, std::nullopt);
  store::TrialEnds trials = store::list_trial_ends(database, sweep.id);
  check_winners(database, sweep, trials);
  return trials;
}

// File by file where it is there already, since NFS cannot swap two folders. Until the stamp changes, the
// database keeps what it had; and if this is cut short, importing again completes it.
void install(const store::SweepFolder& draft, const store::SweepFolder& target) {
  if (!fs::exists(target.path())) return fs::rename(draft.path(), target.path());
  for (const fs::path& file : files_under(draft.path() / "clusters")) {
    fs::create_directories((target.path() / "clusters" / file).parent_path());
    fs::rename(draft.path() / "clusters" / file, target.path() / "clusters" / file);
  }
  fs::rename(draft.spec_file(), target.spec_file());
  fs::rename(draft.import_stamp_file(), target.import_stamp_file());
}

ImportReport prepare(FoundSweep found, const store::SweepFolder& target, const store::SweepFolder& draft,
                     const store::Database& database, const std::string& origin) {
  const store::TrialEnds before = store::list_trial_ends(database, found.id);
  ImportReport report{found.id, found.name, ImportOutcome::kOwn, before.size()};
  const bool is_there = fs::exists(target.path());
  if (is_there && !target.import_stamp()) return report;
  const store::TrialEnds after =
      write_draft(is_there ? read_sweep_folder(target) : FoundSweep{}, std::move(found), draft, origin);
  report.outcome = !is_there                                       ? ImportOutcome::kAdded
                   : draft.import_stamp() == target.import_stamp() ? ImportOutcome::kUnchanged
                                                                   : ImportOutcome::kUpdated;
  report.trials = after.size();
  report.new_results = std::ranges::count_if(after, [&](const auto& trial) {
    const auto known = before.find(trial.first);
    return trial.second && (known == before.end() || known->second != trial.second);
  });
  return report;
}

}  // namespace

std::vector<ImportReport> merge_sweeps(const store::Store& store, std::vector<FoundSweep> sweeps,
                                       const std::string& origin) {
  Strings ids;
  std::ranges::transform(sweeps, std::back_inserter(ids), &FoundSweep::id);
  store.create();
  const store::Database database = store.open_database(ids);
  const TemporaryFolder drafts(store.folder());
  const auto damaged = [&](const std::string& id, std::string_view cause) {
    return BadInput(fmt::format("{}: sweep {} is damaged: {}. Nothing was imported", origin, id, cause));
  };
  std::vector<ImportReport> reports;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    try {
      reports.push_back(prepare(std::move(sweeps[i]), store.sweep(ids[i]),
                                store::SweepFolder(drafts.path() / ids[i]), database, origin));
    } catch (const CorruptData& damage) {
      // The draft is a copy, in a folder that the user will never see.
      throw BadInput(
          fmt::format("{}: {}. Nothing was imported", origin,
                      boost::erase_first_copy(std::string(damage.what()), drafts.path().string() + "/")));
    } catch (const Json::exception& error) {
      throw damaged(ids[i], cause_of(error));
    } catch (const Failure&) {
      throw;
    } catch (const std::exception& error) {
      throw damaged(ids[i], error.what());
    }
  }
  for (const ImportReport& report : reports) {
    if (report.changes_store())
      install(store::SweepFolder(drafts.path() / report.id), store.sweep(report.id));
  }
  store.open_database(ids);
  return reports;
}

}  // namespace trawl::importing
