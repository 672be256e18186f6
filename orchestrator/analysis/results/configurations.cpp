#include "orchestrator/analysis/results/configurations.h"

#include "common/trial/flags.h"

namespace trawl::analysis {

namespace {

// Not by the parameters as run, which a failed repeat never came to say.
std::string configuration_key(const store::Trial& trial) {
  return dump(Json::array({trial.sweep_id, trial.cluster, trial.stage, trial.gpu, trial.swept}));
}

Settings with_params_and_env(Settings resources, const store::Trial& trial) {
  resources.erase(kTime);
  resources.update(with_prefix(trial.params_as_run(), ""));
  resources.update(with_prefix(trial.env, kEnvPrefix));
  return resources;
}

}  // namespace

TrialSource trials_of(const store::Database& database, const spec::Sweep& sweep) {
  std::map<std::string, std::string> models;
  for (const spec::Cluster& cluster : sweep.clusters) {
    if (const Json* model = find_field(cluster.workload.builtin, "model", false))
      models[cluster.site.name] = fs::path(plain_text(*model)).filename();
  }
  return [&database, id = sweep.id, models](const store::TrialVisitor& visit) {
    store::each_trial(database, id, [&](const store::Trial& stored) {
      if (!models.contains(stored.cluster)) return visit(stored);
      store::Trial trial = stored;
      trial.builtin_model = models.at(trial.cluster);
      visit(trial);
    });
  };
}

Source<plan::Configuration> configurations_of(TrialSource trials, const spec::Sweep& sweep) {
  std::map<std::string, Objective> objectives;
  for (const spec::Stage& stage : sweep.stages) objectives[stage.name] = stage.objective;
  return [trials = std::move(trials), objectives](const auto& visit) mutable {
    std::map<std::string, plan::Repeats> repeats;
    std::map<std::tuple<std::string, std::string, Mode>, RunNoise> noises;
    const auto noise_of = [&](const store::Trial& trial) -> RunNoise& {
      return noises[{trial.sweep_id, trial.cluster, trial.mode}];
    };
    trials([&](const store::Trial& trial) {
      if (trial.has_flag(trial_flag::kProfiled)) return;
      repeats[configuration_key(trial)].add(trial, objectives[trial.stage]);
      if (trial.state == TrialState::kDone) noise_of(trial).add(RunSummary::in(trial.measurements));
    });
    trials([&](const store::Trial& trial) {
      const auto found = repeats.find(configuration_key(trial));
      if (found != repeats.end() && trial.id == found->second.representative())
        visit(found->second.fold(trial, noise_of(trial)));
    });
  };
}

bool is_faster(const plan::Configuration& one, const plan::Configuration& other) {
  return one.can_win() && (!other.can_win() || value_of(one.rate) > value_of(other.rate));
}

Settings settings_of(const store::Trial& trial) {
  return with_params_and_env(with_prefix(trial.resources, kResourcePrefix), trial);
}
Settings stated_settings_of(const store::Trial& trial) {
  return with_params_and_env(stated_settings(trial.resources), trial);
}

}  // namespace trawl::analysis
