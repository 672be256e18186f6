#include "orchestrator/spec/sweep/sweep_checks.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/paths.h"
#include "common/protocol.h"
#include "common/text/output_pattern.h"
#include "common/text/placeholders.h"
#include "common/text/units.h"
#include "orchestrator/spec/site/allocation.h"
#include "orchestrator/spec/sweep/configurations.h"
#include "orchestrator/spec/sweep/own_program.h"
#include "orchestrator/spec/sweep/ranks.h"

namespace trawl::spec {
namespace {

void check_gpus(const std::vector<Cluster>& clusters, const StageSource& source, bool follows_a_stage,
                Diagnostics& diagnostics) {
  bool runs_somewhere = source.gpus.empty();
  std::vector<std::pair<Origin, std::string>> lacking;
  for (const Node& gpu : source.gpus) {
    if (gpu.scalar == kRecommendedGpus && !follows_a_stage) {
      diagnostics.error(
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
      diagnostics.warn(origin, message + "; it is skipped there");
    } else {
      diagnostics.error(origin, message + ", so the stage has nowhere to run");
    }
  }
}

// The sweep may be meant for other clusters too.
void check_excluded_gpus(const std::vector<Cluster>& clusters, const StageSource& source,
                         Diagnostics& diagnostics) {
  Strings types = {protocol::kNoGpu};
  for (const Cluster& cluster : clusters)
    std::ranges::copy(cluster.site.gpu_names(), std::back_inserter(types));
  for (const Node& gpu : source.excluded_gpus) {
    if (is_one_of(gpu.scalar, types)) continue;
    diagnostics.warn(gpu.origin,
                     fmt::format("this excludes nothing, because no cluster has the GPU type '{}' ({})",
                                 gpu.scalar, suggest(gpu.scalar, types)));
  }
}

void check_size(const StageSource& source, Diagnostics& diagnostics) {
  const Stage& stage = source.stage;
  if (!stage.draws && !stage.ladder && stage.space.size() > kMostTrials) {
    diagnostics.error(
        source.origin,
        fmt::format("stage '{}' has {} configurations, above the limit of {} trials; shrink it, or sample it "
                    "with 'search: adaptive', or 'search: random' and 'trials'",
                    stage.name, format_figure(stage.space.size()), format_figure(kMostTrials)));
    return;
  }
  const std::int64_t count = count_configurations(stage, "");
  if (count < stage.draws && may_miss_configurations(stage)) {
    diagnostics.error(
        source.origin,
        fmt::format("'exclude' leaves out nearly all that stage '{}' draws, so it finds {} of its {} "
                    "configurations; take those values out of 'sweep' instead",
                    stage.name, format_figure(static_cast<double>(count)),
                    format_figure(static_cast<double>(stage.draws.value_or(0)))));
  } else if (count == 0) {
    diagnostics.error(source.origin, fmt::format("'exclude' leaves stage '{}' nothing to run", stage.name));
  }
}

// Where the command takes some parameters by placeholders, a fixed one with none is probably mistyped. Of any
// other program, only a trial can show what it reads.
void check_fixed_names(const Cluster& cluster, const std::vector<StageSource>& stages, const Origin& workload,
                       Diagnostics& diagnostics) {
  constexpr std::size_t kMostChecked = 50;
  Settings fixed = section(cluster.settings);
  for (const StageSource& source : stages) fixed.update(section(source.stage.fixed));
  // The runner itself counts a printed step's samples by it.
  if (!cluster.workload.patterns.empty()) fixed.erase(kBatchSize);
  Strings received = placeholders_of(cluster, {});
  std::erase_if(received, [](const std::string& name) {
    return is_one_of(name, kStandardPlaceholders) || name == kDataPlaceholder;
  });
  if (received.empty() || fixed.size() > kMostChecked) return;
  if (is_attached_to(cluster.workload)) {
    std::ranges::copy(kLoaderKnobs, std::back_inserter(received));
    std::ranges::copy(kSwitches, std::back_inserter(received));
    fixed.erase(kGlobalBatchSize);
  }
  for (const auto& entry : fixed.items()) {
    const std::string& name = entry.key();
    if (is_one_of(name, received) || std::ranges::any_of(stages, [&](const StageSource& source) {
          return is_one_of(name, source.stage.space.names()) ||
                 asks_for_parameter(cluster, source.stage, name);
        }))
      continue;
    diagnostics.warn(workload,
                     fmt::format("the workload never receives '{0}' unless it reads $TRAWL_PARAMS; put "
                                 "{{{{{0}}}}} in the command, or correct it ({1})",
                                 name, suggest(name, received)));
  }
}

// `earlier` holds the names that earlier stages swept.
void check_names(const Cluster& cluster, const StageSource& source, const Strings& earlier,
                 const Origin& workload, Diagnostics& diagnostics) {
  const Stage& stage = source.stage;
  Strings known = stage.space.names();
  known.insert(known.end(), earlier.begin(), earlier.end());
  for (const Settings* settings : {&cluster.site.settings, &cluster.settings, &stage.fixed}) {
    for (const auto& [name, value] : settings->items()) known.push_back(name);
  }
  for (const Node& key : source.excluded_names)
    diagnostics.attempt([&] { key.choice("setting in 'exclude':", known); });

  std::erase_if(known, [](const std::string& name) { return !is_parameter(name); });
  if (is_one_of(kGlobalBatchSize, known)) known.emplace_back(kBatchSize);
  const auto& patterns = cluster.workload.patterns;
  if ((patterns.contains(kStepRateMetric) || patterns.contains(kStepTimeMetric)) &&
      !patterns.contains(kBatchSize) && !is_one_of(kBatchSize, known)) {
    diagnostics.warn(
        workload,
        "unless the program uses PyTorch, a step counts as one sample; give its size as the parameter "
        "'batch_size', or as a pattern of that name");
  }
  known.insert(known.end(), kStandardPlaceholders.begin(), kStandardPlaceholders.end());
  if (cluster.workload.staging.is_wanted()) known.emplace_back(kDataPlaceholder);
  for (const auto& name : placeholders_of(cluster, stage)) {
    if (is_one_of(name, known)) continue;
    diagnostics.error(
        workload,
        fmt::format("{{{{{}}}}} has no value in stage '{}'; give it one under 'params', or correct it ({})",
                    name, stage.name, suggest(name, known)));
  }
}

void check_storage(const Cluster& cluster, const StageSource& source, Diagnostics& diagnostics) {
  const Workload& workload = cluster.workload;
  for (const Json& storage : values_in_stage(source.stage, cluster.settings, kStorage)) {
    if (!workload.staging.is_wanted()) {
      if (workload.is_builtin() && !storage.is_null())
        diagnostics.error(source.origin, "'storage' needs the workload to have 'stage_in' or 'prepare'");
    } else if (storage != kLocalStorage && storage != kSharedStorage) {
      diagnostics.error(source.origin,
                        fmt::format("'storage' is shared or local, not '{}'", plain_text(storage)));
    } else if (storage == kSharedStorage &&
               (workload.staging.sources.size() != 1 || is_archive(workload.staging.sources[0]))) {
      diagnostics.error(source.origin,
                        "'storage: shared' reads the data where it lies, so 'stage_in' must be one folder");
    }
  }
}

void check_means_of_measuring(const Workload& workload, const StageSource& source, Diagnostics& diagnostics) {
  const Stage& stage = source.stage;
  if (stage.cache && workload.data.empty() && !workload.staging.is_wanted()) {
    diagnostics.error(
        source.origin,
        workload.is_builtin()
            ? "'cache' needs a data set that is read from files"
            : "'cache' needs to know what the program reads; name the folders in workload.data");
  }
  if (workload.is_builtin() && !stage.profile.is_null() && stage.profile["tool"] != "torch")
    diagnostics.error(source.origin,
                      fmt::format("{} is for Python programs; the built-in worker has 'tool: torch'",
                                  plain_text(stage.profile["tool"])));
}

void check_allocation(const Cluster& cluster, const StageSource& source, const std::string& gpu,
                      const Resources& needs, Diagnostics& diagnostics) {
  // A type that the stage does not name is only one of several.
  if (const auto reason = too_many_gpus(cluster.site, gpu, needs);
      reason && !is_one_of(gpu, source.stage.gpus))
    return diagnostics.warn(source.origin, *reason + "; such trials are skipped");
  try {
    const Allocation allocation = allocate(cluster.site, gpu, needs, 0);
    const double least = allocation.gpu_count * shortest_job(cluster.site, allocation);
    if (cluster.max_gpu_seconds && least > *cluster.max_gpu_seconds) {
      throw BadInput(
          fmt::format("its shortest job takes {:.3g} GPU-hours, more than max_gpu_hours leaves for {}",
                      least / kHour, cluster.site.name));
    }
  } catch (const BadInput& error) {
    diagnostics.error(source.origin,
                      fmt::format("stage '{}' cannot run on {}: {}", source.stage.name, gpu, error.what()));
  }
  const GpuType* type = cluster.site.find_gpu(gpu);
  if (type != nullptr && type->count == 1 &&
      ((type->cpus && needs.cpus_per_node() > *type->cpus * needs.gpus_per_node) ||
       (type->mem && needs.mem_per_node() > *type->mem * needs.gpus_per_node))) {
    const Settings share = stated_settings({type->cpus.value_or(needs.cpus), type->mem});
    diagnostics.warn(source.origin,
                     fmt::format("a trial asks for more than the share of one {} on {} ({}), so it may wait "
                                 "longer or cost more",
                                 gpu, cluster.site.name, describe_settings(share)));
  }
}

}  // namespace

void check_sweep(const std::vector<Cluster>& clusters, const std::vector<StageSource>& stages,
                 const Origin& workload, Diagnostics& diagnostics) {
  Strings stage_names;
  Strings swept_earlier;
  // What a stage that names no GPU type, or `recommended`, may come to run on.
  Strings gpus_so_far = {protocol::kNoGpu};
  bool follows_a_stage = false;
  for (const StageSource& source : stages) {
    const Stage& stage = source.stage;
    if (is_one_of(stage.name, stage_names))
      diagnostics.error(source.origin, fmt::format("two stages are named '{}'; rename one", stage.name));
    stage_names.push_back(stage.name);
    check_gpus(clusters, source, follows_a_stage, diagnostics);
    check_excluded_gpus(clusters, source, diagnostics);
    check_size(source, diagnostics);
    Strings gpus = stage.gpus;
    if (gpus.empty() || is_one_of(kRecommendedGpus, gpus))
      gpus.insert(gpus.end(), gpus_so_far.begin(), gpus_so_far.end());
    for (const Cluster& cluster : clusters) {
      check_names(cluster, source, swept_earlier, workload, diagnostics);
      check_storage(cluster, source, diagnostics);
      check_means_of_measuring(cluster.workload, source, diagnostics);
      for (const auto& gpu : named_gpus(cluster.site, gpus)) {
        for (const Resources& needs : needs_by_shape(cluster, stage, gpu))
          check_allocation(cluster, source, gpu, needs, diagnostics);
        check_ranks(cluster, source, gpu, diagnostics);
      }
    }
    if (!stage.hands_on()) continue;
    follows_a_stage = true;
    gpus_so_far = gpus;
    std::ranges::copy_if(
        stage.space.names(), std::back_inserter(swept_earlier),
        [&](const std::string& name) { return !stage.hands_on_only_env() || name.starts_with(kEnvPrefix); });
  }
  for (const Cluster& cluster : clusters) {
    check_variants(cluster, stages, workload, diagnostics);
    check_fixed_names(cluster, stages, workload, diagnostics);
  }
}

}  // namespace trawl::spec
