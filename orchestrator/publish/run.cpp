#include "orchestrator/publish/run.h"

#include <fmt/format.h>

#include "common/records/runner_records.h"
#include "orchestrator/output/table.h"
#include "orchestrator/publish/names.h"
#include "orchestrator/store/publishing.h"
#include "orchestrator/store/queries.h"
#include "orchestrator/store/trial_id.h"

namespace trawl::publish {
namespace {

const std::map<std::string, std::string> kHostCurves = {{"cpu_cores", "utilization/cpu_cores"},
                                                        {"ram", "host/ram"},
                                                        {"storage_bytes_per_s", "host/storage_bytes_per_s"}};
// Each is followed by the card's number.
const std::map<std::string, std::string> kCardCurves = {{"utilization", "utilization/gpu"},
                                                        {"memory", "cuda/memory_gpu"},
                                                        {"power_w", "power/watts_gpu"},
                                                        {"throttled", "power/throttled_gpu"}};

Ending ending_of(const std::string& state) {
  if (state == trial_state::kDone || state == trial_state::kPruned) return Ending::kMeasured;
  return state == trial_state::kCancelled || state == trial_state::kSkipped ? Ending::kCalledOff
                                                                            : Ending::kFailed;
}

Reading reading_of(const Json& point) {
  Reading reading{point.value("seconds", 0.0)};
  for (const auto& [name, curve] : kHostCurves) {
    if (const auto value = store::field<double>(point, name.c_str())) reading.values[curve] = *value;
  }
  const Json cards = point.value("gpus", Json::array());
  for (std::size_t card = 0; card < cards.size(); ++card) {
    for (const auto& [name, curve] : kCardCurves) {
      if (const auto value = store::field<double>(cards[card], name.c_str()))
        reading.values[curve + std::to_string(card)] = *value;
    }
  }
  return reading;
}

void add_known(Json& object, const std::string& name, const Json& value) {
  if (!value.empty()) object[name] = value;
}

// A variable is published only if some stage sweeps it: the others may hold secrets.
Settings settings_of(const store::Row& row, const Strings& swept) {
  Settings settings = row.at("params");
  for (const auto& [name, value] : row.at("resources").items())
    add_known(settings, kResourcePrefix + name, value);
  for (const auto& [name, value] : row.at("env").items()) {
    if (is_one_of(kEnvPrefix + name, swept)) settings[kEnvPrefix + name] = value;
  }
  return settings;
}

Measurements figures_of(const store::Row& row) {
  Measurements figures;
  for (const auto& [name, value] : row.at("measurements").items()) {
    if (value.is_number()) figures[name] = value;
  }
  for (const char* name : {kRateMetric, "ci_low", "ci_high"}) {
    if (const auto value = store::field<double>(row, name)) figures[name] = *value;
  }
  return figures;
}

Run run_of(const store::Row& row, const store::ResultTelemetry& telemetry, const spec::Sweep& sweep,
           const Strings& swept) {
  const std::string trial = row.at("trial_id");
  Run run{.key = plain_name(trial),
          .imported = sweep.imported_from.has_value(),
          .ending = ending_of(row.at("state")),
          .ended = store::field<double>(row, "ended").value_or(sweep.submitted),
          .settings = settings_of(row, swept),
          .figures = figures_of(row)};
  run.result = std::llround(run.ended * 1000);
  run.started = telemetry.started.value_or(run.ended);
  for (const char* name :
       {"trial_id", "sweep", "sweep_id", "stage", "mode", "cluster", "gpu", "state", "repeat"})
    run.fields[name] = row.at(name);
  run.fields["baseline"] = row.at("baseline") == 1;
  run.name =
      output::one_line(fmt::format("{} {} {}", store::short_id(trial), run.field("stage"), run.field("gpu")));
  if (!row.at("swept").empty()) run.name += " " + output::one_line(describe_settings(row.at("swept")));
  for (const Json& point : telemetry.points) run.readings.push_back(reading_of(point));
  for (const char* name : {"cause", "flags", "cache", "job_id", "wait_s", "reused_from", "provenance"})
    add_known(run.details, name, row.at(name));
  return run;
}

}  // namespace

std::string Run::digest() const { return digest_of(dump(details)); }

std::int64_t each_run(const store::Database& database, const spec::Sweep& sweep,
                      const std::function<void(const Run&)>& visit) {
  Strings swept;
  for (const spec::Stage& stage : sweep.stages)
    std::ranges::copy(stage.space.names(), std::back_inserter(swept));
  std::int64_t unfinished = 0;
  store::each_result(database, sweep.id, [&](const store::Row& row) {
    if (row.at("state") == trial_state::kPending || row.at("state") == trial_state::kRunning) {
      ++unfinished;
    } else {
      visit(run_of(row, store::find_result_telemetry(database, row.at("trial_id")), sweep, swept));
    }
  });
  return unfinished;
}

}  // namespace trawl::publish
