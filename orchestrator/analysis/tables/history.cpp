#include "orchestrator/analysis/tables/history.h"

#include <fmt/chrono.h>

namespace trawl::analysis {

namespace {

HistoryRow subject_of(const store::Trial& trial) {
  const Json model = trial.params_as_run().value("model", Json());
  return {.model = model.is_null() ? trial.builtin_model.value_or(trial.sweep) : plain_text(model),
          .mode = trial.mode,
          .cluster = trial.cluster,
          .gpu = trial.gpu,
          .hardware = trial.fact(trial.has_gpu() ? "gpu_model" : "cpu_model"),
          .commit = trial.fact("git_commit"),
          .dirty = trial.fact("git_dirty"),
          .torch = trial.fact("torch"),
          .devices = trial.has_gpu() ? trial.resources.gpus() : trial.resources.ranks(),
          .sweep = trial.sweep};
}

HistoryRow history_row(const store::Trial& best) {
  HistoryRow row = subject_of(best);
  Settings settings = stated_settings_of(best);
  settings.erase("model");
  if (best.ended) row.date = fmt::format("{:%F}", fmt::gmtime(static_cast<std::time_t>(*best.ended)));
  row.samples_per_s = value_of(best.rate).value_or(0);
  if (const auto interval = interval_of(best.rate)) {
    row.ci95_low = interval->low;
    row.ci95_high = interval->high;
  }
  row.s_per_batch = best.figure("step_s");
  row.flags = join(best.flags, " ");
  row.configuration = describe_settings(settings);
  row.trial_id = best.id;
  row.imported_from = best.imported_from;
  return row;
}

}  // namespace

std::vector<HistoryRow> benchmark_history(const std::vector<Source<plan::Configuration>>& sweeps) {
  // A sweep that is run again replaces its row, since the best of all runs would be the luckiest.
  const auto recency = [](const store::Trial& trial) { return std::pair(trial.ended, trial.id); };
  std::map<Json, plan::Configuration> latest;
  for (const auto& sweep : sweeps) {
    std::map<Json, plan::Configuration> fastest;
    sweep([&](const plan::Configuration& one) {
      if (!one.has_full_result() || !one.can_win()) return;
      if (plan::Configuration& best = fastest[subject_of(one)]; is_faster(one, best)) best = one;
    });
    for (auto& [subject, best] : fastest) {
      if (plan::Configuration& kept = latest[subject]; recency(best) > recency(kept)) kept = std::move(best);
    }
  }

  std::vector<const plan::Configuration*> bests;
  bests.reserve(latest.size());
  for (const auto& [subject, best] : latest) bests.push_back(&best);
  std::ranges::sort(bests, {}, [&](const plan::Configuration* best) { return recency(*best); });
  std::vector<HistoryRow> rows;
  rows.reserve(bests.size());
  for (const plan::Configuration* best : bests) rows.push_back(history_row(*best));
  std::ranges::stable_sort(rows, {}, [](const HistoryRow& row) {
    return std::tie(row.model, row.mode, row.cluster, row.gpu, row.devices);
  });
  return rows;
}

}  // namespace trawl::analysis
