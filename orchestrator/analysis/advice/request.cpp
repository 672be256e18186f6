#include "orchestrator/analysis/advice/request.h"

#include <cmath>
#include <regex>

#include "common/text/placeholders.h"
#include "common/trial/command.h"
#include "common/trial/flags.h"
#include "orchestrator/analysis/advice/answers.h"
#include "orchestrator/analysis/results/best.h"
#include "orchestrator/analysis/script/exec_settings.h"
#include "orchestrator/analysis/script/filled_command.h"
#include "orchestrator/analysis/script/shell_commands.h"
#include "orchestrator/scheduler/job_script.h"
#include "orchestrator/scheduler/traits/traits.h"
#include "orchestrator/spec/site/job_template.h"

namespace trawl::analysis {
namespace {

// From the site's own template, so that they are what its scheduler has already taken.
Strings directives_for(const spec::Sweep& sweep, spec::Cluster cluster, store::JobPlanned job) {
  const scheduler::Traits& traits = cluster.site.traits();
  if (traits.directive == nullptr) return {};
  // Where trawl's jobs put their logs is no concern of the user's job.
  const std::regex own_business(fmt::format(R"(#\w+\s+({}))", traits.naming_options));
  cluster.max_gpu_seconds.reset();
  job.job = "trawl";
  Strings lines = lines_of(scheduler::render_job_script(sweep, cluster, job, JobFolder("/"), "true"));
  std::erase_if(lines, [&](const std::string& line) {
    return !line.starts_with(traits.directive) ||
           std::regex_search(line, own_business, std::regex_constants::match_continuous);
  });
  return lines;
}

// For a job of unknown size. Its lines are those that stay the same when the time changes.
Strings directives_without_time(const spec::Sweep& sweep, const spec::Cluster& cluster,
                                store::JobPlanned job) {
  Strings lines = directives_for(sweep, cluster, job);
  job.walltime = job.walltime.value_or(0) + kMinute;
  const Strings others = directives_for(sweep, cluster, job);
  std::erase_if(lines, [&](const std::string& line) { return !is_one_of(line, others); });
  return lines;
}

// A short trial may not have met the job's peak, and the page cache counts against the limit too.
std::optional<std::int64_t> memory_to_request(const SweepResults& results, const Measured& chosen) {
  constexpr double kHeadroom = 2;
  const spec::Site& site = chosen.of_cluster->site;
  const auto peak = chosen.figure("ram_peak");
  const auto sweeps_memory = [](const spec::Stage& stage) { return is_one_of(kMem, stage.space.names()); };
  if (!peak || site.is_local() || site.whole_node || is_one_of("mem", site.omit) ||
      chosen.resources.ranks() * chosen.resources.copies() > 1 ||
      std::ranges::any_of(results.sweep.stages, sweeps_memory))
    return chosen.resources.mem;
  const double enough =
      std::ceil(std::max(kHeadroom * *peak / kGibibyte, *peak / kGibibyte + kHeadroom)) * kGibibyte;
  const bool is_worth_changing =
      !chosen.resources.mem || static_cast<double>(*chosen.resources.mem) > kHeadroom * enough;
  return is_worth_changing ? std::llround(enough) : chosen.resources.mem;
}

// The script's limit also covers what trawl has not made faster, such as validation.
double shorter_time_limit(double limit, const std::optional<Gain>& gain) {
  constexpr double kHeadroom = 1.25;
  const double least_gain = gain && gain->ci95 && gain->beyond_noise ? gain->ci95->low : 1;
  return least_gain >= 1 ? std::min(limit, kHeadroom * limit / least_gain) : limit / least_gain;
}

// With the values that the program says it ran with.
Settings settings_as_run(const Measured& chosen) {
  Settings settings = params_and_env(chosen.params_as_run(), chosen.env);
  if (settings.contains(kBatchSize)) settings.erase(kBatchScale);
  return settings;
}

// What some stage varied, or fixed at other than its starting value, unless the user has it already.
Settings overrides_for(const SweepResults& results, const Measured& chosen, const Measured* baseline) {
  const Settings start = spec::starting_settings(*chosen.of_cluster, chosen.gpu);
  Settings planned = chosen.params_and_env();
  const auto is_tuned = [&](const std::string& name) {
    return planned.contains(name) && !is_one_of(name, chosen.facts.unreceived) &&
           (planned[name] != start.value(name, Json()) ||
            std::ranges::any_of(results.sweep.stages,
                                [&](const auto& stage) { return is_one_of(name, stage.space.names()); }));
  };
  const Settings as_run = settings_as_run(chosen);
  Settings overrides = Settings::object();
  for (const auto& [name, value] : as_run.items()) {
    if (is_tuned(name) || (name == kBatchSize && is_tuned(kBatchScale))) overrides[name] = value;
  }
  return baseline == nullptr ? overrides : changes_from(baseline->settings(), overrides);
}

Strings command_of(const Measured& chosen) {
  const spec::Workload& workload = chosen.of_cluster->workload;
  return variant_for(workload.command, workload.launch, chosen).command;
}

std::optional<std::string> command_to_paste(const SweepResults& results, const Measured& chosen,
                                            const Json& params) {
  store::Trial trial = chosen;
  // It says which of the program's flags set what.
  trial.provenance = store::find_trial(results.database, chosen.id).value_or(trial).provenance;
  const Strings words = command_with_settings(*chosen.of_cluster, trial, params);
  return words.empty() ? std::nullopt : std::optional(shell_line(words));
}

// During the sweep, the reporter or $TRAWL_PARAMS carried these.
Strings not_in_command(const Measured& chosen, const Settings& overrides) {
  const Strings placeholders = placeholders_in(join(command_of(chosen), "\n"));
  Strings names;
  for (const auto& [name, value] : overrides.items()) {
    if (is_parameter(name) && !is_one_of(name, placeholders) &&
        std::ranges::count(chosen.of_cluster->workload.launch.variants, name, &Variant::parameter) == 0)
      names.push_back(name);
  }
  return names;
}

Gain gain_over(const Measured& baseline, const Measured& chosen) {
  const bool is_start = &chosen == &baseline;
  const Estimate ratio = ratio_of(chosen.rate.value_or(Estimate{}), baseline.rate.value_or(Estimate{}));
  return {ratio.value, is_start ? std::nullopt : ratio.interval,
          // Whatever differs between two runs of the same thing is no gain.
          !chosen.is_twin_of(baseline) && chosen.differs_from(baseline),
          chosen.of_stage->confirms && baseline.of_stage->confirms, chosen.samples_per_s(),
          baseline.samples_per_s(), baseline.cluster, baseline.gpu, baseline.id};
}

Settings changes_since(const Measured& baseline, const Request& request) {
  Settings changes = params_and_env(request.params, request.env);
  changes.update(changes_from(stated_settings(baseline.resources), stated_settings(request.resources)));
  changes.erase(kTime);
  const std::string& own_gpu = baseline.stands_in() ? baseline.of_cluster->starting_gpu : baseline.gpu;
  if (request.gpu != own_gpu || request.cluster != baseline.cluster) changes["gpu"] = request.gpu;
  return changes;
}

Strings describe_tokens(const Measured& chosen) {
  Strings sentences;
  if (const auto tokens = chosen.figure("tokens_per_sample"))
    sentences.push_back(
        fmt::format("It processes {} tokens a second.", format_figure(*tokens * chosen.samples_per_s())));
  if (const auto padding = chosen.figure("padding_share"))
    sentences.push_back(fmt::format("Padding takes up {} of its batches.", as_percent(*padding)));
  return sentences;
}

// One sentence on its rate, and one on its gain if that is known.
Strings describe_gain(const SweepResults& results, const Measured& chosen, const Request& request) {
  const int nodes = store::count_nodes(results.database, chosen.id);
  double margin = chosen.rate.value_or(Estimate{}).margin();
  // That of `best` also allows for drift.
  for (const Best& best : best_results(results.database, results.sweep)) {
    if (best.id == chosen.id && best.rate) margin = best.rate->margin();
  }
  const std::string rate = fmt::format(
      "It trains at {}{}, from {}{}.", as_rate(chosen.samples_per_s()),
      margin > 0 ? fmt::format(" (\u00b1{:.2g}%)", std::min(99.0, 100 * margin)) : "",
      counted(chosen.total_runs, "run"),
      chosen.of_cluster->site.is_local() || chosen.resources.nodes > 1 ? ""
                                                                       : " on " + counted(nodes, "node"));
  const auto is_baseline = [&](const spec::Stage& stage) {
    return stage.baseline && stage.mode == chosen.mode;
  };
  if (!request.gain) {
    return {rate, std::ranges::any_of(results.sweep.stages, is_baseline)
                      ? "The gain is unknown, because the baseline failed."
                      : "To see the gain, start the sweep with a stage that has 'baseline: true'."};
  }
  const Gain& gain = *request.gain;
  if (chosen.is_twin_of(*results.find(gain.baseline_trial_id))) return {rate};
  const Measured& start = *results.find(gain.baseline_trial_id);
  const std::string began =
      fmt::format("{}, at {} on {}", start.stands_in() ? "of your unchanged program" : "where you began",
                  as_rate(gain.baseline_samples_per_s), results.name(start));
  if (!gain.beyond_noise || !gain.ci95)
    return {rate, fmt::format("That is within noise of the rate {}.", began)};
  const bool is_exact = as_ratio(gain.ci95->low) == as_ratio(gain.ci95->high);
  return {rate, fmt::format("That is {} the rate {}{}{}.", as_ratio(gain.ratio), began,
                            is_exact ? ""
                                     : fmt::format(" ({} to {})", format_figure(gain.ci95->low),
                                                   as_ratio(gain.ci95->high)),
                            gain.confirmed ? "" : ", but no fresh runs confirm it")};
}

}  // namespace

Request describe_request(const SweepResults& results, const Measured& chosen, const RealWork& work) {
  const Measured* baseline = results.start_for(chosen);
  const auto gain = baseline == nullptr ? std::nullopt : std::optional(gain_over(*baseline, chosen));
  const bool has_stand_in = baseline != nullptr && baseline->stands_in();
  Measured sized = chosen;
  sized.resources.mem = memory_to_request(results, chosen);
  plan::Forecast forecast = results.forecaster(sized).forecast(work.samples);
  if (work.source == "time_limit") {
    forecast.job = plan::real_job(
        chosen.of_cluster->site, chosen.gpu, sized.resources,
        shorter_time_limit(results.sweep.work.seconds.value_or(0), has_stand_in ? std::nullopt : gain));
  }
  const Settings settings = overrides_for(results, chosen, baseline);
  Strings overrides;
  for (const auto& [name, value] : settings.items()) {
    const std::string quoted = spec::shell_quote(plain_text(value));
    overrides.push_back(is_parameter(name)
                            ? fmt::format("{}={}", name, quoted)
                            : fmt::format("export {}={}", name.substr(kEnvPrefix.size()), quoted));
  }
  Request request{chosen.cluster,
                  chosen.gpu,
                  chosen.id,
                  sized.resources,
                  work.is_known() ? directives_for(results.sweep, *chosen.of_cluster, forecast.job)
                                  : directives_without_time(results.sweep, *chosen.of_cluster, forecast.job),
                  overrides,
                  section(settings),
                  section(settings, kEnvPrefix)};
  request.resources.time = work.is_known() ? forecast.job.walltime : std::nullopt;
  request.gain = gain;
  if (baseline != nullptr) request.changes = changes_since(*baseline, request);
  // An imported export does not say what was run, or on what kind of site.
  const spec::Site& site = chosen.of_cluster->site;
  const bool has_queue = site.traits().directive != nullptr;
  Strings not_passed_on = not_in_command(chosen, settings);
  std::erase_if(not_passed_on, [&](const std::string& name) {
    return is_exec_setting(name) && chosen.facts.is_measured_by_reporter();
  });
  // A job script is given back whole instead.
  if ((has_queue || site.is_local()) && !chosen.of_cluster->workload.is_script)
    request.command = command_to_paste(results, chosen, request.params);

  Strings& notes = request.notes = describe_tokens(chosen);
  if (has_stand_in) {
    notes.push_back(
        fmt::format("Your own type, {}, has no result, so trawl cannot say whether this is faster than your "
                    "job, or fits in its time limit.",
                    baseline->of_cluster->starting_gpu));
  }
  if (work.source == "time_limit") {
    notes.emplace_back(
        "Times and costs assume that your job fills its present time limit. To give its real size, add "
        "--epochs or --samples.");
  }
  if (chosen.has_flag(trial_flag::kGpuUnused))
    notes.emplace_back("The trial trained on the CPU, so it says nothing of this GPU.");
  if (!not_passed_on.empty() && request.command) {
    notes.push_back(fmt::format("The command does not pass on {}: set {} in your program.",
                                join(not_passed_on), not_passed_on.size() > 1 ? "them" : "it"));
  }
  if (!forecast.has_walltime_limit && request.resources.time > kDay && has_queue)
    notes.emplace_back(
        "The site file gives no max_time, so the time asked for may be over the cluster's limit.");
  if (chosen.resources.copies() > 1) {
    notes.push_back(fmt::format("That is the sum of {} runs at once. {}", chosen.resources.copies(),
                                how_to_share(chosen)));
  }
  if (const int ranks = chosen.resources.ranks(); ranks > 1)
    notes.push_back(
        fmt::format("That is with {} ranks, so start the program under a launcher such as torchrun.", ranks));
  Strings sentences = request.rate_and_gain = describe_gain(results, chosen, request);
  sentences.insert(sentences.end(), notes.begin(), notes.end());
  request.text = join(sentences, " ");
  return request;
}

}  // namespace trawl::analysis
