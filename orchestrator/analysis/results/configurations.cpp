#include "orchestrator/analysis/results/configurations.h"

#include <numeric>

#include "common/measure/rate.h"
#include "common/records/runner_records.h"
#include "common/trial/flags.h"

namespace trawl::analysis {
namespace {

struct DoneRepeat {
  double rate = 0;
  std::string trial;
  Json interval;
};

struct RepeatTally {
  std::vector<DoneRepeat> done;
  int failed = 0;
  // The trial that stands for them all, and how much it has to say.
  std::string speaker;
  int weight = -1;
};

constexpr int kWeightOfAResult = 3;

int weight_as_speaker(const Json& trial) {
  if (trial["state"] == trial_state::kOutOfMemory) return kWeightOfAResult + 1;
  if (has_full_result(trial)) return kWeightOfAResult;
  return has_failed(trial) ? 2 : trial["state"] == trial_state::kPending ? 0 : 1;
}

// Not by `params`, which in a failed repeat lack what the workload would have said it used.
std::string configuration_key(const Json& trial) {
  return dump(
      Json::array({trial["sweep_id"], trial["cluster"], trial["stage"], trial["gpu"], trial["swept"]}));
}

Json folded_row(Json row, const RepeatTally& tally) {
  std::vector<double> rates;
  row["runs"] = Json::array();
  for (const DoneRepeat& repeat : tally.done) {
    rates.push_back(repeat.rate);
    row["runs"].push_back({{"samples_per_s", repeat.rate}, {"ci95", repeat.interval}});
  }
  row["failed_repeats"] = tally.failed;
  if (const auto margin = mean_margin(rates); margin && has_full_result(row)) {
    const double mean = std::accumulate(rates.begin(), rates.end(), 0.0) / static_cast<double>(rates.size());
    row["samples_per_s"] = mean;
    row["ci95"] = {std::max(0.0, mean - *margin), mean + *margin};
  }
  return row;
}

Settings with_params_and_env(Settings resources, const Json& row) {
  resources.erase(kTime);
  resources.update(with_prefix(row["params"], ""));
  resources.update(with_prefix(row["env"], kEnvPrefix));
  return resources;
}

}  // namespace

RowSource configurations_of(RowSource trials) {
  return [trials = std::move(trials)](const RowVisitor& visit) {
    std::map<std::string, RepeatTally> tallies;
    trials([&](const Json& trial) {
      if (is_one_of(Json(trial_flag::kProfiled), trial["flags"])) return;
      RepeatTally& tally = tallies[configuration_key(trial)];
      if (has_full_result(trial))
        tally.done.push_back({trial["samples_per_s"], trial["trial_id"], trial["ci95"]});
      tally.failed += has_failed(trial) ? 1 : 0;
      if (const int weight = weight_as_speaker(trial); weight > tally.weight) {
        tally.weight = weight;
        tally.speaker = trial["trial_id"];
      }
    });
    for (auto& [key, tally] : tallies) {
      std::ranges::sort(tally.done, {}, [](const DoneRepeat& one) { return std::tie(one.rate, one.trial); });
      if (tally.weight == kWeightOfAResult) tally.speaker = tally.done[(tally.done.size() - 1) / 2].trial;
    }
    trials([&](const Json& trial) {
      const auto found = tallies.find(configuration_key(trial));
      if (found != tallies.end() && trial["trial_id"] == found->second.speaker)
        visit(folded_row(trial, found->second));
    });
  };
}

bool has_full_result(const Json& row) {
  return row["state"] == trial_state::kDone && row["samples_per_s"].is_number() && row["samples_per_s"] > 0;
}

bool has_failed(const Json& row) {
  const Json& state = row["state"];
  return state == trial_state::kFailed || state == trial_state::kOutOfMemory ||
         state == trial_state::kTimeout;
}

bool is_faster(const Json& row, const Json& other) {
  return has_full_result(row) && (!has_full_result(other) || row["samples_per_s"] > other["samples_per_s"]);
}

Json settings_of_row(const Json& row) {
  return with_params_and_env(with_prefix(row["resources"], kResourcePrefix), row);
}

Json stated_settings_of_row(const Json& row) {
  return with_params_and_env(stated_settings(row["resources"]), row);
}

}  // namespace trawl::analysis
