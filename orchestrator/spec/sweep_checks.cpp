#include "orchestrator/spec/sweep_checks.h"

#include <fmt/format.h>

#include "common/placeholders.h"
#include "common/protocol.h"
#include "common/units.h"
#include "orchestrator/spec/space.h"
#include "orchestrator/spec/workload_reader.h"

namespace trawl::spec {
namespace {

void check_gpus(const std::vector<Cluster>& clusters, const StageSource& source, bool follows_a_stage,
                Problems& problems) {
  bool runs_somewhere = source.gpus.empty();
  std::vector<std::pair<Origin, std::string>> lacking;
  for (const Node& gpu : source.gpus) {
    if (gpu.scalar == kRecommendedGpus && !follows_a_stage) {
      problems.error(
          gpu.origin,
          "'recommended' needs an earlier stage that compares GPU types, such as {gpus: [cpu, all]}");
    }
    for (const Cluster& cluster : clusters) {
      Strings choices = cluster.site.gpu_names();
      choices.insert(choices.end(), {protocol::kNoGpu, kAllGpus, kRecommendedGpus});
      if (is_one_of(gpu.scalar, choices)) {
        runs_somewhere = true;
      } else {
        lacking.emplace_back(gpu.origin, fmt::format("{} has no GPU type '{}' ({})", cluster.site.name,
                                                     gpu.scalar, suggest(gpu.scalar, choices)));
      }
    }
  }
  for (const auto& [origin, message] : lacking) {
    if (runs_somewhere) {
      problems.warn(origin, message + "; it is skipped there");
    } else {
      problems.error(origin, message + ", so the stage has nowhere to run");
    }
  }
}

void check_size(const StageSource& source, Problems& problems) {
  const Stage& stage = source.stage;
  if (!stage.draws && stage.grid_size() > kMostTrials) {
    problems.error(
        source.origin,
        fmt::format("stage '{}' has {} configurations, above the limit of {} trials; shrink it, or sample it "
                    "with 'search: random' and 'trials'",
                    stage.name, format_figure(stage.grid_size()), format_figure(kMostTrials)));
  } else if (count_configurations(stage, "") == 0) {
    problems.error(source.origin, fmt::format("'exclude' leaves stage '{}' nothing to run", stage.name));
  }
}

// `earlier` holds the names that earlier stages swept.
void check_names(const Cluster& cluster, const StageSource& source, const Strings& earlier,
                 const Origin& workload, Problems& problems) {
  const Stage& stage = source.stage;
  Strings known = stage.swept_names();
  known.insert(known.end(), earlier.begin(), earlier.end());
  for (const Settings* settings : {&cluster.settings, &stage.fixed}) {
    for (const auto& [name, value] : settings->items()) known.push_back(name);
  }
  for (const Node& key : source.excluded_names)
    problems.attempt([&] { key.choice("setting in 'exclude':", known); });

  std::erase_if(known, [](const std::string& name) { return !is_parameter(name); });
  known.insert(known.end(), kStandardPlaceholders.begin(), kStandardPlaceholders.end());
  for (const auto& name : placeholders_of(cluster, stage)) {
    if (is_one_of(name, known)) continue;
    problems.error(
        workload,
        fmt::format("{{{{{}}}}} has no value in stage '{}'; give it one under 'params', or correct it ({})",
                    name, stage.name, suggest(name, known)));
  }
  for (const auto& name : stage.swept_names()) {
    if (!is_parameter(name) || receives_parameter(cluster, stage, name)) continue;
    problems.warn(source.setting_origins.at(name),
                  fmt::format("'{0}' is swept, but the workload never receives it unless it reads "
                              "$TRAWL_PARAMS; put {{{{{0}}}}} in the command",
                              name));
  }
}

}  // namespace

void check_sweep(const std::vector<Cluster>& clusters, const std::vector<StageSource>& stages,
                 const Origin& workload, Problems& problems) {
  Strings stage_names;
  Strings swept_earlier;
  bool follows_a_stage = false;
  for (const StageSource& source : stages) {
    const Stage& stage = source.stage;
    if (is_one_of(stage.name, stage_names))
      problems.error(source.origin, fmt::format("two stages are named '{}'; rename one", stage.name));
    stage_names.push_back(stage.name);
    check_gpus(clusters, source, follows_a_stage, problems);
    check_size(source, problems);
    for (const Cluster& cluster : clusters) check_names(cluster, source, swept_earlier, workload, problems);
    if (stage.baseline) continue;
    follows_a_stage = true;
    std::ranges::copy(stage.swept_names(), std::back_inserter(swept_earlier));
  }
}

}  // namespace trawl::spec
