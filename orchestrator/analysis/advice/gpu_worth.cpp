// Whether a GPU is needed at all, and whether the chosen one is well used.
#include "common/protocol.h"
#include "common/trial/flags.h"
#include "orchestrator/analysis/advice/answers.h"

namespace trawl::analysis {
namespace {

constexpr double kCpuWithinReach = 2;
constexpr double kWellUsed = 0.8;

bool is_on_cpu(const Measured& one) { return !one.has_gpu(); }

// The fastest of each cluster and type in the latest stage that had both, since a tuned GPU flatters itself.
std::vector<const Measured*> fair_comparison(const SweepResults& results, const Choices& choices) {
  for (auto stage = results.sweep.stages.rbegin(); stage != results.sweep.stages.rend(); ++stage) {
    std::map<std::pair<const spec::Cluster*, std::string>, const Measured*> fastest;
    for (const Measured& one : results.measured) {
      if (one.of_stage != &*stage || stage->mode != choices.chosen()->mode) continue;
      const Measured*& place = fastest[{one.of_cluster, one.gpu}];
      if (place == nullptr || one.samples_per_s() > place->samples_per_s()) place = &one;
    }
    std::vector<const Measured*> all;
    all.reserve(fastest.size());
    for (const auto& [place, one] : fastest) all.push_back(one);
    const auto on_cpu = std::ranges::count_if(all, [](const Measured* one) { return is_on_cpu(*one); });
    if (on_cpu > 0 && on_cpu < std::ssize(all)) return all;
  }
  return choices.best;
}

// The gain from the last doubling, if the largest batch that was tried won.
std::optional<std::string> suggest_larger_batch(const SweepResults& results, const Measured& chosen) {
  const Measured* next_smaller = nullptr;
  const auto batch_in = [](const Json& params) {
    return std::pair(params.value(kBatchSize, Json()), params.value(kBatchScale, Json(1)));
  };
  const auto batch = [&](const Measured& one) { return batch_in(one.params); };
  if (const auto failed = results.too_large.find({chosen.cluster, chosen.gpu});
      failed != results.too_large.end() && std::ranges::any_of(failed->second, [&](const Json& params) {
        return batch_in(params) > batch(chosen);
      }))
    return "A larger batch ran out of memory. Sweep a lower precision, which makes room, or compilation.";
  for (const Measured& one : results.measured) {
    if (one.cluster != chosen.cluster || one.gpu != chosen.gpu || one.mode != chosen.mode) continue;
    if (batch(one) > batch(chosen)) return std::nullopt;
    const Strings differing = differences(one, chosen);
    if ((differing == Strings{kBatchSize} || differing == Strings{kBatchScale}) &&
        (next_smaller == nullptr || batch(one) > batch(*next_smaller)))
      next_smaller = &one;
  }
  if (next_smaller == nullptr) return "Sweep larger values of batch_size.";
  return fmt::format("Sweep larger batches: the largest that was tried is {} as fast as the one before it.",
                     as_ratio(chosen.samples_per_s() / next_smaller->samples_per_s()));
}

void give_use_evidence(const Measured& chosen, Answer& answer) {
  const spec::GpuType* type = chosen.of_cluster->site.find_gpu(chosen.gpu);
  if (const auto memory = chosen.figure(kGpuMemoryMetric)) {
    answer.evidence.push_back(
        fmt::format("It used {} of GPU memory{}.", format_bytes(std::llround(*memory)),
                    type != nullptr && type->memory ? ", of " + format_bytes(*type->memory) : ""));
  }
  if (const auto share = chosen.figure("peak_flops_share"))
    answer.evidence.push_back(fmt::format("It reached {} of the card's peak FLOP/s.", as_percent(*share)));
  if (chosen.has_flag(trial_flag::kThrottled))
    answer.evidence.emplace_back("Power or heat held its clocks down.");
  for (const char* name : {"gpu_utilization", kGpuMemoryMetric, "peak_flops_share"})
    write_field(answer.figures, name, chosen.figure(name));
}

}  // namespace

Answer answer_gpu_needed(const SweepResults& results, const Choices& choices) {
  Answer answer{"gpu_needed", "Is a GPU needed at all?"};
  if (choices.chosen() == nullptr) return answer;
  const Measured *cpu = nullptr, *gpu = nullptr, *fastest_gpu = nullptr;
  for (const Measured* one : fair_comparison(results, choices)) {
    if (is_on_cpu(*one) && (cpu == nullptr || one->samples_per_s() > cpu->samples_per_s())) cpu = one;
    if (!is_on_cpu(*one) && (gpu == nullptr || one->samples_per_s() < gpu->samples_per_s())) gpu = one;
    if (!is_on_cpu(*one) && (fastest_gpu == nullptr || one->samples_per_s() > fastest_gpu->samples_per_s()))
      fastest_gpu = one;
  }
  if (const auto refused = results.flagged.find(trial_flag::kNeedsGpu);
      cpu == nullptr && gpu != nullptr && refused != results.flagged.end()) {
    answer.verdict = "gpu";
    answer.summary =
        fmt::format("Yes: the program does not run without one (trial {}).", short_id(refused->second[0]));
    return answer;
  }
  if (cpu == nullptr || gpu == nullptr) {
    answer.summary = fmt::format("The data cannot tell: no trial has trained {} a GPU.",
                                 gpu == nullptr ? "on" : "without");
    for (const auto& [place, cause] : results.unmeasured) {
      if ((place.second == protocol::kNoGpu) == (cpu == nullptr))
        answer.evidence.push_back(
            fmt::format("{} on {} has no result: {}", place.second, place.first, cause));
    }
    if (answer.evidence.empty())
      answer.next_step = "Run a stage with 'gpus: [cpu, all]' on a cluster that has GPUs.";
    return answer;
  }
  const double lead = gpu->samples_per_s() / cpu->samples_per_s();
  answer.figures = {{"cpu_samples_per_s", cpu->samples_per_s()},
                    {"slowest_gpu", gpu->gpu},
                    {"slowest_gpu_samples_per_s", gpu->samples_per_s()},
                    {"ratio", lead}};
  answer.evidence = {
      fmt::format("{} ({}): {} ({}).", results.name(*cpu), counted(cpu->resources.cpus, "core"),
                  as_rate(cpu->samples_per_s()), trial_of(*cpu)),
      fmt::format("{}: {} ({}).", results.name(*gpu), as_rate(gpu->samples_per_s()), trial_of(*gpu))};
  if (fastest_gpu != nullptr && fastest_gpu != gpu) {
    answer.evidence.push_back(fmt::format("{}, the fastest: {} ({}).", results.name(*fastest_gpu),
                                          as_rate(fastest_gpu->samples_per_s()), trial_of(*fastest_gpu)));
  }
  answer.verdict = lead > kCpuWithinReach ? "gpu" : "consider_cpu";
  answer.summary = fmt::format("{} the slowest GPU is {} as fast as the CPU.",
                               lead > kCpuWithinReach ? "Yes: even" : "Perhaps not:", as_ratio(lead));
  if (lead <= kCpuWithinReach)
    answer.next_step = "Sweep resources.cpus with 'gpus: [cpu]'; such jobs often start sooner.";
  return answer;
}

Answer answer_gpu_use(const SweepResults& results, const Choices& choices, const Answer& bottleneck) {
  Answer answer{"gpu_use", "Is that GPU well used?"};
  const Measured* chosen = choices.chosen();
  if (chosen == nullptr) return answer;
  if (is_on_cpu(*chosen)) {
    answer.verdict = "no_gpu";
    answer.summary = "The advice is for no GPU.";
    return answer;
  }
  give_use_evidence(*chosen, answer);
  const auto busy = chosen->figure("gpu_utilization");
  if (!busy) {
    answer.summary = "The data cannot tell: the card's utilisation was not sampled.";
    answer.next_step = "Check that nvidia-smi works inside a job, and that the trial lasts a few seconds.";
    return answer;
  }
  answer.verdict = *busy > kWellUsed ? "well_used" : "underused";
  answer.summary = fmt::format("{}: {} was busy {} of the time.", *busy > kWellUsed ? "Yes" : "No",
                               results.name(*chosen), as_percent(*busy));
  answer.evidence.push_back(
      fmt::format("Busy means that some kernel ran, however small ({}).", trial_of(*chosen)));
  if (*busy > kWellUsed) return answer;
  if (bottleneck.verdict == "data") {
    answer.next_step = "It waits for data. " + bottleneck.next_step.value_or("");
  } else {
    answer.next_step =
        suggest_larger_batch(results, *chosen)
            .value_or(
                "Larger batches did not help. Sweep compilation or CUDA graphs, which cut the gaps "
                "between kernels, or see where they are with 'trawl profile'.");
  }
  return answer;
}

}  // namespace trawl::analysis
