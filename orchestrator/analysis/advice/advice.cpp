#include "orchestrator/analysis/advice/advice.h"

#include "orchestrator/analysis/advice/answers.h"
#include "orchestrator/analysis/advice/summary.h"
#include "orchestrator/analysis/results/catalogue.h"
#include "orchestrator/store/queries.h"

namespace trawl::analysis {
namespace {

void warn_of_clusters(const SweepResults& results, Strings& warnings) {
  for (const store::ClusterProgress& cluster : store::list_clusters(results.database, results.sweep.id)) {
    const std::string& name = cluster.cluster;
    if (!cluster.finished) {
      warnings.push_back(fmt::format("The sweep has not finished on {}, so this may change.", name));
    } else if (cluster.state != store::SweepState::kDone) {
      warnings.push_back(
          fmt::format("The sweep did not succeed on {}: {}", name, cluster.message.value_or("")));
    }
  }
}

void warn_of_hardware(const SweepResults& results, Strings& warnings) {
  for (const auto& [flag, trials] : results.flagged) {
    if (flag_info(flag).kind != FlagKind::kHardware) continue;
    warnings.push_back(fmt::format("In {} ({}{}), {}.", counted(trials.size(), "trial"),
                                   trials.size() > 1 ? "such as " : "", short_id(trials[0]),
                                   flag_info(flag).explanation));
  }
}

void warn_of_choice(const SweepResults& results, const Choices& choices, Strings& warnings) {
  const Measured& chosen = *choices.chosen();
  for (const auto& flag : chosen.flags) {
    if (flag_info(flag).kind == FlagKind::kDoubt)
      warnings.push_back(
          fmt::format("The advice rests on {}, and {}.", trial_of(chosen), flag_info(flag).explanation));
  }
  if (chosen.was_contended()) {
    warnings.push_back(fmt::format("Other programs used {} of the CPUs of {}, so the node was contended.",
                                   as_percent(chosen.figure(kContentionMetric).value_or(0)),
                                   trial_of(chosen)));
  }
  if (choices.goal == Goal::kCheapest && choices.cheapest == nullptr)
    warnings.emplace_back(
        "No choice has a price, so this is the soonest. The site file gives prices under 'cost'.");
  if (chosen.mode == Mode::kSynthetic)
    warnings.emplace_back("No trial has trained on real data, so these rates are ceilings.");
  if (results.sweep.work.epochs && !choices.work.is_known())
    warnings.emplace_back(
        "The workload did not report the size of an epoch, so epochs were not used; give --samples.");
}

}  // namespace

Advice advise(const store::Database& database, const spec::Sweep& sweep, const store::Waits& waits,
              Goal goal) {
  const SweepResults results = gather_results(database, sweep, waits);
  const Choices choices = rank_choices(results, goal);
  const Answer bottleneck = answer_bottleneck(results, choices);
  std::vector<Answer> answers = {bottleneck, answer_gpu_needed(results, choices),
                                 answer_which_gpu(results, choices),
                                 answer_gpu_use(results, choices, bottleneck)};
  for (const auto answer_if_asked :
       {answer_scaling, answer_cost, answer_sharing, answer_speed_ups, answer_slow_code, answer_batch_size}) {
    if (const auto answer = answer_if_asked(results, choices)) answers.push_back(*answer);
  }

  Strings warnings;
  warn_of_clusters(results, warnings);
  const Strings progress_warnings = warnings;
  std::ranges::copy(describe_missing_gpus(results), std::back_inserter(warnings));
  warn_of_hardware(results, warnings);
  std::ranges::copy(results.remarks, std::back_inserter(warnings));
  std::optional<Request> request;
  if (const Measured* chosen = choices.chosen()) {
    warn_of_choice(results, choices, warnings);
    request = describe_request(results, *chosen, choices.work);
  } else {
    for (Answer& answer : answers) {
      if (answer.summary.empty()) answer.summary = "The data cannot tell: no training trial has a result.";
    }
    warnings.emplace_back(
        "No training trial has a result. 'trawl status' shows what is waiting or has failed.");
  }
  return {sweep.name,
          sweep.id,
          request ? summarise(results, choices, *request, answers) : Strings{warnings.back()},

          {request ? std::optional(choices.work.samples) : std::nullopt, choices.work.source},
          answers,
          warnings,
          progress_warnings,
          request};
}

std::map<std::string, std::vector<store::JobPlanned>> jobs_under_advice(const store::Database& database,
                                                                        const spec::Sweep& sweep,
                                                                        const store::Waits& waits) {
  const SweepResults results = gather_results(database, sweep, waits);
  const Choices choices = rank_choices(results);
  std::map<std::string, std::vector<store::JobPlanned>> jobs;
  for (const Measured* one : choices.ranked)
    jobs[one->cluster].push_back(results.forecaster(*one).forecast(choices.work.samples).job);
  return jobs;
}

}  // namespace trawl::analysis
