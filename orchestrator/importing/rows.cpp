#include "orchestrator/importing/rows.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/records/journal.h"
#include "common/trial/flags.h"
#include "orchestrator/importing/source.h"
#include "orchestrator/plan/winners.h"
#include "orchestrator/store/apply.h"
#include "orchestrator/store/queries.h"

namespace trawl::importing {
namespace {

// 12 for "k3x9-a12".
std::int64_t trial_number(const store::Trial& row) {
  const std::string& id = row.id;
  const std::string digits = id.substr(id.find_last_not_of("0123456789") + 1);
  return static_cast<std::int64_t>(to_number(digits.substr(0, 15)).value_or(0));
}

// As store::TrialEnds has it.
std::optional<double> end_of(const store::Trial& row) {
  return is_over(row.state) ? std::optional(row.ended.value_or(0)) : std::nullopt;
}

std::optional<double> last_end(const std::vector<store::Trial>& rows) {
  std::optional<double> last;
  for (const store::Trial& row : rows) last = std::max(last, end_of(row));
  return last;
}

class RowRecorder {
 public:
  RowRecorder(store::Database& database, const spec::Sweep& sweep, const std::string& cluster, double time,
              const std::function<void(const Json&)>& keep)
      : database_(database), sweep_(sweep), key_{sweep.id, cluster}, time_(time), keep_(keep) {}

  void add_trial(store::Trial row) {
    const spec::Stage* stage = sweep_.find_stage(row.stage);
    if (stage == nullptr || stage->mode != row.mode) {
      throw BadInput(fmt::format("trial {} is of a stage {} in mode {}, which its sweep does not have",
                                 dump(Json(row.id)), dump(Json(row.stage)), dump(Json(row.mode))));
    }
    if (Strings& gpus = gpus_[static_cast<int>(stage - sweep_.stages.data())]; !is_one_of(row.gpu, gpus))
      gpus.push_back(row.gpu);
    // Below zero, apart from those that journals give.
    const std::int64_t configuration =
        configurations_
            .emplace(Json::array({row.stage, row.gpu, row.swept}), -1 - std::ssize(configurations_))
            .first->second;
    if (!end_of(row)) {
      row.state = TrialState::kPending;
      row.job = row.job_id = std::nullopt;
    }
    if (!row.job && row.job_id)
      row.job = fmt::format("trawl-{}_job", unnamed_jobs_.emplace(*row.job_id, row.id).first->second);
    if (!row.attempt && row.wait_s) row.attempt = 1;
    Json record = row;
    record.erase("imported_from");
    record.update({{"type", store::kTrialImported},
                   {"trial", row.id},
                   {"number", trial_number(row)},
                   {"configuration", configuration}});
    store::apply_imported_trial(database_, key_, record);
    keep_(record);
  }

  // Opens every stage up to the last that has a row, and decides those whose trials are over.
  void settle_stages() {
    const auto stages = store::load_stages(database_, key_);
    const int count = gpus_.empty() ? 0 : gpus_.rbegin()->first + 1;
    for (int stage = 0; stage < count; ++stage) {
      const bool is_open = stage < std::ssize(stages);
      if (!is_open) add(store::StageOpened{stage, gpus_[stage]});
      const auto states = store::count_trials(database_, key_, stage);
      if ((is_open && stages[stage].decision) || states.contains(TrialState::kPending)) continue;
      store::StageDecided decision{stage,
                                   plan::choose_winners(plan::ranking_of(sweep_, sweep_.stages[stage], {}),
                                                        store::load_outcomes(database_, key_, stage))};
      std::ranges::stable_sort(decision.winners, std::greater(),
                               [](const store::Winner& one) { return value_of(one.rate); });
      decision.skipped = states.size() == states.count(TrialState::kSkipped);
      add(decision);
    }
  }

  void end_jobs() {
    for (const auto& job : store::list_open_jobs(database_, key_))
      add(store::JobLeft{job, store::JobState::kUnknown});
  }

  void end_cluster() {
    if (store::find_cluster(database_, key_).finished) return;
    auto stages = store::load_stages(database_, key_);
    // A stage opens as soon as the one before it is decided, so one with no rows was skipped on this cluster.
    if (gpus_.empty()) stages.resize(sweep_.stages.size());
    store::ClusterFinished end{store::SweepState::kDone};
    for (std::size_t i = 0; i < stages.size() && end.state != store::SweepState::kFailed; ++i) {
      const auto& decision = stages[i].decision;
      if (!decision) {
        end = {store::SweepState::kUnfinished, "it had not finished when it was imported"};
      } else if (decision->winners.empty() && !decision->skipped) {
        end = {store::SweepState::kFailed, fmt::format("stage {} has no winner", sweep_.stages[i].name)};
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

std::vector<store::Trial> newest_rows(std::vector<store::Trial> held, std::vector<store::Trial> incoming,
                                      const store::TrialEnds& journals) {
  std::optional<double> last = std::max(last_end(held), last_end(incoming));
  for (const auto& entry : journals) last = std::max(last, entry.second);
  std::map<std::string, store::Trial> newest;
  for (std::vector<store::Trial>* rows : {&held, &incoming}) {
    // What was pending in an older export may never have been needed.
    const bool is_latest = last_end(*rows) == last;
    for (store::Trial& row : *rows) {
      const std::string& id = row.id;
      const auto known = journals.find(id);
      const auto kept = newest.find(id);
      if ((end_of(row) || is_latest) && (known == journals.end() || end_of(row) > known->second) &&
          (kept == newest.end() || end_of(row) > end_of(kept->second)))
        newest[id] = std::move(row);
    }
  }
  std::vector<store::Trial> rows;
  rows.reserve(newest.size());
  for (auto& entry : newest) rows.push_back(std::move(entry.second));
  std::ranges::stable_sort(rows, {}, trial_number);
  return rows;
}

spec::Sweep sweep_of_rows(const std::vector<store::Trial>& rows) {
  spec::Sweep sweep{.name = rows.at(0).sweep, .id = rows[0].sweep_id};
  std::optional<double> first_end;
  for (const store::Trial& row : rows) {
    if (row.ended) first_end = std::min(*row.ended, first_end.value_or(*row.ended));
    if (sweep.find_stage(row.stage) == nullptr)
      sweep.stages.push_back({.name = row.stage, .mode = row.mode, .baseline = row.baseline});
    // `best` passes over a stage that was profiled.
    if (row.has_flag(trial_flag::kProfiled))
      std::ranges::find(sweep.stages, row.stage, &spec::Stage::name)->profile = Json::object();
    if (sweep.find_cluster(row.cluster) != nullptr) continue;
    spec::Cluster& cluster = sweep.clusters.emplace_back();
    cluster.site.name = row.cluster;
    cluster.site.scheduler = kUnknownScheduler;
    if (row.builtin_model) write_field(cluster.workload.builtin, "model", *row.builtin_model);
  }
  const bool used_worker = std::ranges::any_of(
      rows, [](const store::Trial& row) { return row.builtin_model || !row.fact("libtorch").is_null(); });
  // With no command it would be taken for the built-in worker.
  for (spec::Cluster& cluster : sweep.clusters)
    cluster.workload.command = used_worker ? Strings{} : Strings{"PROGRAM"};
  sweep.submitted = first_end.value_or(0);
  return sweep;
}

void record_rows(store::Database& database, const spec::Sweep& sweep, const std::string& cluster,
                 const std::vector<store::Trial>& rows, double time,
                 const std::function<void(const Json&)>& keep) {
  RowRecorder recorder(database, sweep, cluster, std::max(time, last_end(rows).value_or(0)), keep);
  for (const store::Trial& row : rows) {
    if (row.cluster == cluster) recorder.add_trial(row);
  }
  recorder.end_jobs();
  recorder.settle_stages();
  recorder.end_cluster();
}

}  // namespace trawl::importing
