#include "orchestrator/analysis/tables/history.h"

#include <fmt/chrono.h>

#include "common/protocol.h"
#include "common/trial/settings.h"
#include "orchestrator/analysis/results/configurations.h"
#include "orchestrator/analysis/tables/selection.h"

namespace trawl::analysis {
namespace {

const Json& value_in(const Json& row, const char* place) {
  return Field{"", Json::json_pointer(place)}.of(row);
}

Json model_of(const Json& trial) {
  for (const char* place : {"/params/model", "/builtin_model"}) {
    if (const Json& name = value_in(trial, place); !name.is_null()) return plain_text(name);
  }
  return trial["sweep"];
}

Json hardware_of(const Json& trial) {
  if (trial["gpu"] == protocol::kNoGpu) return value_in(trial, "/provenance/cpu_model");
  return value_in(trial, "/provenance/gpu_model");
}

// GPUs, or without them ranks.
int devices_of(const Json& trial) {
  const Resources resources = trial["resources"];
  return trial["gpu"] == protocol::kNoGpu ? resources.ranks() : resources.gpus();
}

// What a row of the history is about.
Json subject_of(const Json& trial) {
  return {{"model", model_of(trial)},
          {"mode", trial["mode"]},
          {"cluster", trial["cluster"]},
          {"gpu", trial["gpu"]},
          {"hardware", hardware_of(trial)},
          {"devices", devices_of(trial)},
          {"commit", value_in(trial, "/provenance/git_commit")},
          {"dirty", value_in(trial, "/provenance/git_dirty")},
          {"torch", value_in(trial, "/provenance/torch")},
          {"sweep", trial["sweep"]}};
}

Json history_row(Json row, const Json& best) {
  Settings settings = stated_settings_of_row(best);
  settings.erase("model");
  const Json& ended = best["ended"];
  row.update(
      {{"date", ended.is_null() ? Json() : Json(fmt::format("{:%F}", fmt::gmtime(ended.get<std::time_t>())))},
       {"samples_per_s", best["samples_per_s"]},
       {"ci95_low", value_in(best, "/ci95/0")},
       {"ci95_high", value_in(best, "/ci95/1")},
       {"s_per_batch", value_in(best, "/measurements/step_s")},
       {"flags", join(best["flags"], " ")},
       {"configuration", describe_settings(settings)},
       {"trial_id", best["trial_id"]},
       {"imported_from", best["imported_from"]}});
  return row;
}

}  // namespace

Json benchmark_history(const std::vector<RowSource>& sweeps) {
  // A sweep that is run again replaces its row, since the best of all runs would be the luckiest.
  const auto recency = [](const Json& trial) { return std::pair(trial["ended"], trial["trial_id"]); };
  std::map<Json, Json> latest;
  for (const RowSource& sweep : sweeps) {
    std::map<Json, Json> fastest;
    configurations_of(sweep)([&](const Json& row) {
      if (!has_full_result(row)) return;
      if (Json& best = fastest[subject_of(row)]; best.is_null() || is_faster(row, best)) best = row;
    });
    for (auto& [subject, best] : fastest) {
      if (Json& kept = latest[subject]; kept.is_null() || recency(best) > recency(kept))
        kept = std::move(best);
    }
  }
  std::map<Json, Json> in_order;
  for (const auto& [subject, best] : latest) {
    in_order[Json::array({subject["model"], place_of_mode(subject["mode"]), subject["cluster"],
                          subject["gpu"], subject["devices"], best["ended"], best["trial_id"]})] =
        history_row(subject, best);
  }
  Json rows = Json::array();
  for (auto& entry : in_order) rows.push_back(std::move(entry.second));
  return rows;
}

}  // namespace trawl::analysis
