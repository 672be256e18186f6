#include "orchestrator/importing/rows.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/trial/flags.h"
#include "orchestrator/importing/source.h"
#include "orchestrator/plan/winners.h"
#include "orchestrator/store/apply.h"
#include "orchestrator/store/queries.h"

namespace trawl::importing {
namespace {

// 12 for "k3x9-a12".
std::int64_t trial_number(const Json& row) {
  const std::string id = row["trial_id"];
  const std::string digits = id.substr(id.find_last_not_of("0123456789") + 1);
  return static_cast<std::int64_t>(to_number(digits.substr(0, 15)).value_or(0));
}

// As store::TrialEnds has it.
std::optional<double> end_of(const Json& row) {
  if (row["state"] == trial_state::kPending || row["state"] == trial_state::kRunning) return std::nullopt;
  return store::field<double>(row, "ended").value_or(0);
}

std::optional<double> last_end(const std::vector<Json>& rows) {
  std::optional<double> last;
  for (const Json& row : rows) last = std::max(last, end_of(row));
  return last;
}

class RowRecorder {
 public:
  RowRecorder(store::Database& database, const spec::Sweep& sweep, const std::string& cluster, double time,
              const std::function<void(const Json&)>& keep)
      : database_(database), sweep_(sweep), key_{sweep.id, cluster}, time_(time), keep_(keep) {}

  void add_trial(Json row) {
    const auto stage = std::ranges::find(sweep_.stages, row["stage"].get<std::string>(), &spec::Stage::name);
    if (stage == sweep_.stages.end() || stage->mode != row["mode"].get<std::string>()) {
      throw BadInput(fmt::format("trial {} is of a stage {} in mode {}, which its sweep does not have",
                                 dump(row["trial_id"]), dump(row["stage"]), dump(row["mode"])));
    }
    if (Strings& gpus = gpus_[static_cast<int>(stage - sweep_.stages.begin())];
        !is_one_of(row["gpu"].get<std::string>(), gpus))
      gpus.push_back(row["gpu"]);
    const std::int64_t number = trial_number(row);
    // Below zero, apart from those that journals give.
    const std::int64_t configuration =
        configurations_
            .emplace(Json::array({row["stage"], row["gpu"], row["swept"]}), -1 - std::ssize(configurations_))
            .first->second;
    if (!end_of(row)) row.update({{"state", trial_state::kPending}, {"job", nullptr}, {"job_id", nullptr}});
    if (row["job"].is_null() && !row["job_id"].is_null()) {
      const auto job = unnamed_jobs_.emplace(row["job_id"], row["trial_id"]).first;
      row["job"] = fmt::format("trawl-{}_job", job->second);
    }
    if (row["attempt"].is_null() && !row["wait_s"].is_null()) row["attempt"] = 1;
    row.erase("imported_from");
    row.update({{"type", store::kTrialImported},
                {"trial", row["trial_id"]},
                {"number", number},
                {"configuration", configuration}});
    store::apply_imported_trial(database_, key_, row);
    keep_(row);
  }

  // Opens every stage up to the last that has a row, and decides those whose trials are over.
  void settle_stages() {
    const store::Rows stages = store::list_stages(database_, key_);
    const int count = gpus_.empty() ? 0 : gpus_.rbegin()->first + 1;
    for (int stage = 0; stage < count; ++stage) {
      if (stages[stage]["opened"].is_null()) add(store::StageOpened{stage, gpus_[stage]});
      const auto states = store::count_trials(database_, key_, stage);
      if (!stages[stage]["decided"].is_null() || states.contains(trial_state::kPending)) continue;
      store::StageDecided decision{
          stage, plan::choose_winners(sweep_.stages[stage], store::load_outcomes(database_, key_, stage))};
      std::ranges::stable_sort(decision.winners, std::greater(), &store::Winner::samples_per_s);
      decision.skipped = states.size() == states.count(trial_state::kSkipped);
      add(decision);
    }
  }

  void end_jobs() {
    for (const auto& job : store::list_open_jobs(database_, key_)) add(store::JobLeft{job, "unknown"});
  }

  void end_cluster() {
    for (const auto& cluster : store::list_clusters(database_, key_.sweep)) {
      if (cluster["cluster"] == key_.cluster && !cluster["finished"].is_null()) return;
    }
    store::ClusterFinished end{store::sweep_state::kDone};
    for (const auto& stage : store::list_stages(database_, key_)) {
      const Json& decision = stage["decision"];
      // A stage opens as soon as the one before it is decided, so one with no rows was skipped on this
      // cluster.
      if (stage["opened"].is_null() && !gpus_.empty()) continue;
      if (decision.is_null()) {
        end = {store::kUnfinishedImport, "it had not finished when it was imported"};
      } else if (decision["winners"].empty() && decision["skipped"] == false) {
        end = {store::sweep_state::kFailed, fmt::format("stage {} has no winner", plain_text(stage["name"]))};
        break;
      }
    }
    add(end);
  }

 private:
  template <typename Record>
  void add(const Record& fields) {
    const Json record = make_record(fields, time_);
    store::apply_record(database_, key_, record);
    keep_(record);
  }

  store::Database& database_;
  const spec::Sweep& sweep_;
  store::ClusterKey key_;
  double time_;
  const std::function<void(const Json&)>& keep_;
  // By stage.
  std::map<int, Strings> gpus_;
  std::map<Json, std::int64_t> configurations_;
  // By the scheduler's id: the first trial of a job that the rows do not name.
  std::map<std::string, std::string> unnamed_jobs_;
};

}  // namespace

std::vector<Json> newest_rows(std::vector<Json> held, std::vector<Json> incoming,
                              const store::TrialEnds& journals) {
  std::optional<double> last = std::max(last_end(held), last_end(incoming));
  for (const auto& entry : journals) last = std::max(last, entry.second);
  std::map<std::string, Json> newest;
  for (std::vector<Json>* rows : {&held, &incoming}) {
    // What was pending in an older export may never have been needed.
    const bool is_latest = last_end(*rows) == last;
    for (Json& row : *rows) {
      const std::string id = row["trial_id"];
      const auto known = journals.find(id);
      const auto kept = newest.find(id);
      if ((end_of(row) || is_latest) && (known == journals.end() || end_of(row) > known->second) &&
          (kept == newest.end() || end_of(row) > end_of(kept->second)))
        newest[id] = std::move(row);
    }
  }
  std::vector<Json> rows;
  rows.reserve(newest.size());
  for (auto& entry : newest) rows.push_back(std::move(entry.second));
  std::ranges::stable_sort(rows, {}, trial_number);
  return rows;
}

spec::Sweep sweep_of_rows(const std::vector<Json>& rows) {
  spec::Sweep sweep{.name = rows.at(0)["sweep"], .id = rows[0]["sweep_id"]};
  std::optional<double> first_end;
  for (const Json& row : rows) {
    if (const auto ended = store::field<double>(row, "ended"))
      first_end = std::min(*ended, first_end.value_or(*ended));
    if (std::ranges::count(sweep.stages, row["stage"].get<std::string>(), &spec::Stage::name) == 0)
      sweep.stages.push_back({.name = row["stage"], .mode = row["mode"], .baseline = row["baseline"]});
    // `best` passes over a stage that was profiled.
    if (is_one_of(Json(trial_flag::kProfiled), row["flags"]))
      std::ranges::find(sweep.stages, row["stage"].get<std::string>(), &spec::Stage::name)->profile =
          Json::object();
    if (std::ranges::any_of(sweep.clusters,
                            [&](const auto& cluster) { return row["cluster"] == cluster.site.name; }))
      continue;
    spec::Cluster& cluster = sweep.clusters.emplace_back();
    cluster.site.name = row["cluster"];
    cluster.site.scheduler = kUnknownScheduler;
    if (!row["builtin_model"].is_null()) cluster.workload.builtin["model"] = row["builtin_model"];
  }
  const bool used_worker = std::ranges::any_of(rows, [](const Json& row) {
    return !row["builtin_model"].is_null() || row["provenance"].contains("libtorch");
  });
  // With no command it would be taken for the built-in worker.
  for (spec::Cluster& cluster : sweep.clusters)
    cluster.workload.command = used_worker ? Strings{} : Strings{"PROGRAM"};
  sweep.submitted = first_end.value_or(0);
  return sweep;
}

void record_rows(store::Database& database, const spec::Sweep& sweep, const std::string& cluster,
                 const std::vector<Json>& rows, double time, const std::function<void(const Json&)>& keep) {
  RowRecorder recorder(database, sweep, cluster, std::max(time, last_end(rows).value_or(0)), keep);
  for (const Json& row : rows) {
    if (row["cluster"] == cluster) recorder.add_trial(row);
  }
  recorder.end_jobs();
  recorder.settle_stages();
  recorder.end_cluster();
}

}  // namespace trawl::importing
