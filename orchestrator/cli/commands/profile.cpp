#include <fmt/format.h>

#include "orchestrator/cli/follow.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/control/submit.h"
#include "orchestrator/output/summaries.h"
#include "orchestrator/output/table.h"
#include "orchestrator/spec/sweep/stage_reader.h"

namespace trawl::cli {
namespace {

Json profile_asked_for(const Arguments& arguments) {
  const spec::Origin origin{"trawl profile"};
  spec::Node options{spec::Node::Kind::kMap, origin};
  for (const char* name : {"tool", "wait", "warmup", "active", "repeat"}) {
    if (const auto value = arguments.value(name))
      options.entry(spec::scalar_node(name, origin)) = spec::scalar_node(*value, {fmt::format("--{}", name)});
  }
  spec::Diagnostics diagnostics;
  Json profile = spec::read_profile(options, diagnostics);
  diagnostics.throw_errors();
  return profile;
}

// The trial's cluster, with one stage that holds the trial.
spec::Sweep sweep_to_profile(const StoredSweep& source, const std::string& trial_id, const Json& profile) {
  // It is to be run, so it needs its real values.
  spec::Sweep sweep = source.folder.read_spec();
  const store::Trial trial =
      store::find_trial(store::Store(source.folder.store()).open_database(), trial_id).value();
  std::erase_if(sweep.clusters,
                [&](const spec::Cluster& cluster) { return trial.cluster != cluster.site.name; });
  spec::Cluster& cluster = sweep.clusters.at(0);
  cluster.letter = "a";
  cluster.settings = trial.params_and_env();
  cluster.settings.update(with_prefix(trial.resources, kResourcePrefix));
  cluster.settings[kTrialTimeout] = trial.timeout;
  if (cluster.workload.is_builtin() && !cluster.site.is_remote())
    cluster.site.worker = source.folder.store() / cluster.site.worker;
  if (cluster.workload.is_builtin() && profile["tool"] != "torch")
    throw BadInput("trawl: that tool is for Python programs; the built-in worker has --tool torch");

  const spec::Stage* stage = source.spec.find_stage(trial.stage);
  sweep.stages = {{.name = "profile",
                   .mode = stage->mode,
                   .gpus = {trial.gpu},
                   .measure = stage->measure,
                   .remeasure = 0,
                   .cache = stage->cache,
                   .profile = profile}};
  sweep.name = fmt::format("{}-profile-{}", sweep.name, short_id(trial.id));
  sweep.notify.clear();
  sweep.reuse = false;
  return sweep;
}

int print_profile(const store::Trial& trial, bool as_json) {
  if (trial.profile.is_null()) {
    fmt::print(stderr, "trawl: trial {} gave no profile: {}\n", trial.id,
               output::one_line(trial.cause.value_or("its workload does not act on $TRAWL_PROFILE")));
    return kFailure;
  }
  Json profile = trial.profile;
  profile.update({{"trial_id", trial.id}, {"cluster", trial.cluster}});
  print_result(as_json, profile, output::describe_profile);
  return kSuccess;
}

int run_profile(const Arguments& arguments) {
  const Json profile = profile_asked_for(arguments);
  const std::string& name = arguments.positional()[0];
  const StoredSweep source = open_sweep(arguments, sweep_of(name));
  const store::Trial trial = source.trial(short_id(name));
  if (!trial.profile.is_null()) return print_profile(trial, arguments.has("json"));
  if (trial.blank) throw BadInput("trawl: the search has not chosen that trial's values");

  StoredSweep rerun = watch_sweep(control::submit_sweep(store::Store(source.folder.store()),
                                                        sweep_to_profile(source, trial.id, profile)));
  if (!follow(rerun, {})) {
    fmt::print(stderr, "\nIt carries on by itself. Later, type: trawl profile {}-a1\n", rerun.spec.id);
    return kInterrupted;
  }
  return print_profile(rerun.trial("a1"), arguments.has("json"));
}

}  // namespace

CommandSpec profile_command() {
  return {"profile",
          "TRIAL",
          "run a trial again under a profiler, and print where its time goes",
          "Runs a trial again on its cluster, as a sweep of its own, and prints its costliest operators\n"
          "and where the trace is. TRIAL is an id, or the end of one (a12) in the latest sweep. A trial\n"
          "that was profiled already is only printed.",
          {{"tool", "NAME",
            "torch (the default); for a Python program also cprofile, or lines for its slow lines"},
           {"wait", "STEPS", "steps to let pass first (5)"},
           {"warmup", "STEPS", "steps that the profiler sees and drops (2)"},
           {"active", "STEPS", "steps to record (5)"},
           {"repeat", "TIMES", "how often to do all three (1)"},
           kJsonOption},
          run_profile};
}

}  // namespace trawl::cli
