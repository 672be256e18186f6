#include "orchestrator/publish/run.h"

#include <fmt/format.h>

#include "orchestrator/output/table.h"
#include "orchestrator/publish/names.h"
#include "orchestrator/store/trials.h"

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

Ending ending_of(TrialState state) {
  if (has_worked(state)) return Ending::kMeasured;
  return state == TrialState::kCancelled || state == TrialState::kSkipped ? Ending::kCalledOff
                                                                          : Ending::kFailed;
}

Reading reading_of(const Json& point) {
  Reading reading{point.value("seconds", 0.0)};
  for (const auto& [name, curve] : kHostCurves) {
    if (const Json* value = find_field(point, name.c_str(), false)) reading.values[curve] = *value;
  }
  const Json cards = point.value("gpus", Json::array());
  for (std::size_t card = 0; card < cards.size(); ++card) {
    for (const auto& [name, curve] : kCardCurves) {
      if (const Json* value = find_field(cards[card], name.c_str(), false))
        reading.values[curve + std::to_string(card)] = *value;
    }
  }
  return reading;
}

void add_known(Json& object, const std::string& name, const Json& value) {
  if (!value.empty()) object[name] = value;
}

// A variable is published only if some stage sweeps it: the others may hold secrets.
Settings published_settings(const store::Trial& trial, const Strings& swept) {
  Settings settings = trial.params_as_run();
  settings.update(with_prefix(trial.resources, kResourcePrefix));
  for (const auto& [name, value] : trial.env) {
    if (is_one_of(kEnvPrefix + name, swept)) settings[kEnvPrefix + name] = value;
  }
  return settings;
}

Run run_of(const store::Trial& trial, const store::ResultTelemetry& telemetry, const spec::Sweep& sweep,
           const Strings& swept) {
  Run run{.key = plain_name(trial.id),
          .imported = sweep.imported_from.has_value(),
          .ending = ending_of(trial.state),
          .ended = trial.ended.value_or(sweep.submitted),
          .settings = published_settings(trial, swept),
          .figures = trial.measurements};
  if (trial.rate) run.figures[kRateMetric] = trial.rate->value;
  if (const auto interval = interval_of(trial.rate))
    run.figures.insert({{"ci_low", interval->low}, {"ci_high", interval->high}});
  run.result = std::llround(run.ended * 1000);
  run.started = telemetry.started.value_or(run.ended);
  run.name = output::one_line(fmt::format("{} {} {}", short_id(trial.id), trial.stage,
                                          output::configuration_cell(trial.gpu, trial.swept)));
  for (const Json& point : telemetry.points) run.readings.push_back(reading_of(point));
  const Json row = trial;
  for (const char* name :
       {"trial_id", "sweep", "sweep_id", "stage", "mode", "cluster", "gpu", "state", "repeat", "baseline"})
    run.fields[name] = row.at(name);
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
  store::each_trial(database, sweep.id, [&](const store::Trial& trial) {
    if (!is_over(trial.state)) {
      ++unfinished;
    } else {
      visit(run_of(trial, store::find_result_telemetry(database, trial.id), sweep, swept));
    }
  });
  return unfinished;
}

}  // namespace trawl::publish
