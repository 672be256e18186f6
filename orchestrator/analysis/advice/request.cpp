#include "orchestrator/analysis/advice/request.h"

#include <regex>

#include "common/text/placeholders.h"
#include "common/trial/command.h"
#include "common/trial/flags.h"
#include "orchestrator/analysis/advice/answers.h"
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

// On the same cluster and GPU type if there is one, and otherwise the one that is hardest to beat.
const Measured* baseline_for(const SweepResults& results, const Measured& chosen) {
  const auto preference = [&](const Measured& one) {
    return std::tuple(one.cluster == chosen.cluster, one.gpu == chosen.gpu, one.samples_per_s());
  };
  const Measured* found = nullptr;
  for (const Measured& one : results.measured) {
    if (one.of_stage->baseline && one.mode == chosen.mode &&
        (found == nullptr || preference(one) > preference(*found)))
      found = &one;
  }
  return found;
}

// With the values that the program says it ran with.
Settings settings_as_run(const Measured& chosen) {
  Settings settings = params_and_env(chosen.params_as_run(), chosen.env);
  if (settings.contains(kBatchSize)) settings.erase(kBatchScale);
  return settings;
}

// What some stage varied, or fixed at other than its starting value.
Settings overrides_for(const SweepResults& results, const Measured& chosen) {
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
  return overrides;
}

Strings command_of(const Measured& chosen) {
  const spec::Workload& workload = chosen.of_cluster->workload;
  return variant_for(workload.command, workload.launch, chosen).command;
}

std::optional<std::string> command_to_paste(const Measured& chosen) {
  const Strings command = command_of(chosen);
  const Strings placeholders = placeholders_in(join(command, "\n"));
  Json values = placeholder_values(chosen, chosen.mode);
  values.update(chosen.params_as_run());
  // A trial's own folders mean nothing outside it, so they stay as placeholders.
  for (const auto& name : placeholders) values.emplace(name, "{{" + name + "}}");
  Strings words = fill_command(command, values);
  for (std::string& word : words) word = spec::shell_quote(word);
  return words.empty() ? std::nullopt : std::optional(join(words, " "));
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

std::string describe_gain(const SweepResults& results, const Measured& chosen, Request& request) {
  const Measured* baseline = baseline_for(results, chosen);
  const auto is_baseline = [&](const spec::Stage& stage) {
    return stage.baseline && stage.mode == chosen.mode;
  };
  if (baseline == nullptr && std::ranges::any_of(results.sweep.stages, is_baseline))
    return fmt::format("It trains at {}. The gain is unknown, because the baseline failed.",
                       as_rate(chosen.samples_per_s()));
  if (baseline == nullptr)
    return fmt::format(
        "It trains at {}. To see the gain, start the sweep with a stage that has 'baseline: true'.",
        as_rate(chosen.samples_per_s()));
  const double ratio = chosen.samples_per_s() / baseline->samples_per_s();
  request.gain = {ratio,
                  chosen.differs_from(*baseline),
                  chosen.samples_per_s(),
                  baseline->samples_per_s(),
                  baseline->cluster,
                  baseline->gpu,
                  baseline->id};
  const std::string began =
      fmt::format("where you began ({} on {} with {}, {})", as_rate(baseline->samples_per_s()),
                  results.name(*baseline), counted(baseline->resources.cpus, "CPU"), trial_of(*baseline));
  if (&chosen == baseline)
    return fmt::format("It trains at {}, and is where you began: nothing finishes this job sooner.",
                       as_rate(chosen.samples_per_s()));
  return chosen.differs_from(*baseline) ? fmt::format("It trains at {}: {} the rate {}.",
                                                      as_rate(chosen.samples_per_s()), as_ratio(ratio), began)
                                        : fmt::format("It trains at {}, which is within noise of {}.",
                                                      as_rate(chosen.samples_per_s()), began);
}

std::string describe_tokens(const Measured& chosen) {
  std::string text;
  if (const auto tokens = chosen.figure("tokens_per_sample"))
    text = fmt::format(" It processes {} tokens a second.", format_figure(*tokens * chosen.samples_per_s()));
  if (const auto padding = chosen.figure("padding_share"))
    text += fmt::format(" Padding takes up {} of its batches.", as_percent(*padding));
  return text;
}

}  // namespace

Request describe_request(const SweepResults& results, const Measured& chosen, double samples) {
  const plan::Forecast forecast = results.forecaster(chosen).forecast(samples);

  const Settings settings = overrides_for(results, chosen);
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
                  chosen.resources,
                  directives_for(results.sweep, *chosen.of_cluster, forecast.job),
                  overrides,
                  section(settings),
                  section(settings, kEnvPrefix)};
  request.resources.time = forecast.job.walltime.value_or(0);
  // An imported export does not say what was run, or on what kind of site.
  const spec::Site& site = chosen.of_cluster->site;
  const bool has_queue = site.traits().directive != nullptr;
  if (has_queue || site.is_local()) request.command = command_to_paste(chosen);

  std::string text = describe_gain(results, chosen, request) + describe_tokens(chosen);
  if (chosen.has_flag(trial_flag::kGpuUnused))
    text += " But that trial trained on the CPU, so it says nothing of this GPU.";
  if (const Strings names = not_in_command(chosen, settings); !names.empty() && request.command)
    text += fmt::format(" The command does not pass on {}: set {} in your program.", join(names),
                        names.size() > 1 ? "them" : "it");
  if (!forecast.has_walltime_limit && forecast.job.walltime > kDay && has_queue)
    text += " The site file gives no max_time, so the time asked for may be over the cluster's limit.";
  if (const int ranks = chosen.resources.ranks(); ranks > 1)
    text +=
        fmt::format(" That is with {} ranks, so start the program under a launcher such as torchrun.", ranks);
  request.text = text;
  return request;
}

}  // namespace trawl::analysis
