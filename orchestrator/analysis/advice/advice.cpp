#include "orchestrator/analysis/advice/advice.h"

#include "common/protocol.h"
#include "common/trial/flags.h"
#include "orchestrator/analysis/advice/answers.h"
#include "orchestrator/store/queries.h"
#include "orchestrator/store/trial_id.h"

namespace trawl::analysis {
namespace {

// Faults that make a trial's figure no measure of its hardware, wherever in the sweep they are.
const std::map<std::string, std::string> kMisusedHardware = {
    {trial_flag::kSharedGpu, "had two ranks on one card; have each rank use the card that LOCAL_RANK names"},
    {trial_flag::kIdleGpu, "left an allocated card idle; start one rank for each card, or ask for fewer"},
    {trial_flag::kGpuUnused,
     "had a GPU and trained on the CPU; check the program's device and its CUDA build"},
    {trial_flag::kRanksNotJoined,
     "had ranks that formed no process group, so each trained alone and its scaling is not real"},
    {trial_flag::kStraggler,
     "had a rank much slower than the others; 'trawl export --table ranks' shows which"}};

// Those that put the chosen figure in doubt.
const std::map<std::string, std::string> kDoubts = {
    {trial_flag::kWideInterval, "its interval is wider than was asked for; raise measure.max_time"},
    {trial_flag::kUnsettled, "its rate was still changing when it ended; raise measure.max_time"},
    {trial_flag::kDrift, "its rate drifted while it was measured; raise measure.min_time"},
    {trial_flag::kFewSteps, "fewer than 10 steps were measured; raise measure.max_time"},
    {trial_flag::kRunsDiffer, "two runs of it disagreed; give its stage 'repeats: 3'"},
    {trial_flag::kSecondRunFailed, "it failed when it was run again; see 'trawl logs'"},
    {trial_flag::kClockMismatch,
     "its steps' times do not add up to the time that passed; check how the program reports them"},
    {trial_flag::kBatchAssumed,
     "the size of its printed steps was not seen, only assumed; add a batch_size pattern to 'metrics'"},
    {trial_flag::kSlowedByProtection,
     "the protection of your files slowed it, so the real job will be faster"},
    {trial_flag::kFewerCpus, "it got fewer CPUs than it asked for"}};

void warn_of_clusters(const SweepResults& results, Strings& warnings) {
  for (const store::Row& cluster : store::list_clusters(results.database, results.sweep.id)) {
    const std::string name = cluster["cluster"];
    if (cluster["finished"].is_null()) {
      warnings.push_back(fmt::format("The sweep has not finished on {}, so this may change.", name));
    } else if (cluster["state"] != store::sweep_state::kDone) {
      warnings.push_back(
          fmt::format("The sweep did not succeed on {}: {}", name, plain_text(cluster["message"])));
    }
  }
}

void warn_of_hardware(const SweepResults& results, Strings& warnings) {
  for (const auto& [flag, trials] : results.flagged) {
    if (!kMisusedHardware.contains(flag)) continue;
    warnings.push_back(fmt::format("{} ({}{}) {}.", counted(trials.size(), "trial"),
                                   trials.size() > 1 ? "such as " : "", store::short_id(trials[0]),
                                   kMisusedHardware.at(flag)));
  }
}

void warn_of_choice(const SweepResults& results, const Choices& choices, Strings& warnings) {
  const Measured& chosen = *choices.chosen();
  for (const auto& flag : chosen.flags) {
    if (kDoubts.contains(flag))
      warnings.push_back(fmt::format("The advice rests on {}, and {}.", trial_of(chosen), kDoubts.at(flag)));
  }
  if (chosen.stage->mode == protocol::kSyntheticMode)
    warnings.emplace_back("No trial has trained on real data, so these rates are ceilings.");
  if (results.sweep.work.epochs && choices.work.source == "default")
    warnings.emplace_back(
        "The workload did not report the size of an epoch, so epochs were not used; give --samples.");
}

}  // namespace

Json advise(const store::Database& database, const spec::Sweep& sweep, const store::Waits& waits) {
  const SweepResults results = gather_results(database, sweep, waits);
  const Choices choices = rank_choices(results);
  const Answer bottleneck = answer_bottleneck(results, choices);
  std::vector<Answer> answers = {bottleneck, answer_gpu_needed(results, choices),
                                 answer_which_gpu(results, choices),
                                 answer_gpu_use(results, choices, bottleneck)};
  if (const auto scaling = answer_scaling(results, choices)) answers.push_back(*scaling);

  Strings warnings;
  warn_of_clusters(results, warnings);
  const Strings progress_warnings = warnings;
  warn_of_hardware(results, warnings);
  std::ranges::copy(results.remarks, std::back_inserter(warnings));
  Json request;
  if (const Measured* chosen = choices.chosen()) {
    warn_of_choice(results, choices, warnings);
    request = describe_request(results, *chosen, choices.work.samples);
  } else {
    for (Answer& answer : answers) {
      if (answer.summary.empty()) answer.summary = "The data cannot tell: no training trial has a result.";
    }
    warnings.emplace_back(
        "No training trial has a result. 'trawl status' shows what is waiting or has failed.");
  }
  return {{"sweep", sweep.name},
          {"sweep_id", sweep.id},
          {"work",
           {{"samples", request.is_null() ? Json() : Json(choices.work.samples)},
            {"source", choices.work.source}}},
          {"answers", answers},
          {"warnings", warnings},
          {"progress_warnings", progress_warnings},
          {"request", request}};
}

std::map<std::string, std::vector<store::JobPlanned>> jobs_under_advice(const store::Database& database,
                                                                        const spec::Sweep& sweep,
                                                                        const store::Waits& waits) {
  const SweepResults results = gather_results(database, sweep, waits);
  const Choices choices = rank_choices(results);
  std::map<std::string, std::vector<store::JobPlanned>> jobs;
  for (const Measured* one : choices.ranked)
    jobs[one->cluster->site.name].push_back(results.forecaster(*one).forecast(choices.work.samples).job);
  return jobs;
}

}  // namespace trawl::analysis
