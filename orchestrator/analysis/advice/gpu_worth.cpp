// Whether a GPU is needed at all, and whether the chosen one is well used.
#include "common/protocol.h"
#include "common/trial/flags.h"
#include "orchestrator/analysis/advice/answers.h"
#include "orchestrator/spec/site/allocation.h"

namespace trawl::analysis {
namespace {

constexpr double kCpuWithinReach = 2;
constexpr double kAlwaysBusy = 0.8;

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

// That GPU's result with the CPU's settings. Null if the stage tried several settings on the CPU.
const Measured* as_untuned(const SweepResults& results, const Measured& gpu, const Measured& cpu) {
  const auto beside = [](const Measured& one, const Measured& other) {
    return one.of_stage == other.of_stage && one.cluster == other.cluster && one.gpu == other.gpu;
  };
  if (std::ranges::count_if(results.measured, [&](const Measured& one) { return beside(one, cpu); }) > 1)
    return nullptr;
  const auto found = std::ranges::find_if(
      results.measured, [&](const Measured& one) { return beside(one, gpu) && one.swept == cpu.swept; });
  return found == results.measured.end() ? nullptr : &*found;
}

// The gain from the last doubling, if the largest batch that was tried won.
std::optional<std::string> suggest_larger_batch(const SweepResults& results, const Measured& chosen) {
  const Measured* next_smaller = nullptr;
  bool has_tried_larger = false;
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
    if (batch(one) > batch(chosen)) {
      if (one.samples_per_s() > chosen.samples_per_s() * (1 + one.of_stage->tolerance) &&
          one.differs_from(chosen))
        return "A larger batch is faster, but it changes what the model learns.";
      has_tried_larger = true;
    }
    const Strings differing = differences(one, chosen);
    if (!has_tried_larger && (differing == Strings{kBatchSize} || differing == Strings{kBatchScale}) &&
        (next_smaller == nullptr || batch(one) > batch(*next_smaller)))
      next_smaller = &one;
  }
  if (has_tried_larger) return std::nullopt;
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
    answer.evidence.emplace_back("Heat or a fault held its clocks down.");
  for (const char* name : {"gpu_utilization", kGpuMemoryMetric, "peak_flops_share"})
    write_field(answer.figures, name, chosen.figure(name));
}

std::string judge_occupancy(double occupancy, const spec::OccupancyBands& bands) {
  if (occupancy >= bands.good) return occupancy >= bands.excellent ? "excellent" : "good";
  return fmt::format("{} ({} is good)", occupancy < bands.critical ? "very poor" : "poor",
                     as_percent(bands.good));
}

// Sets the verdict and the summary.
void judge_use(const SweepResults& results, const Measured& chosen, Answer& answer) {
  const spec::Site& site = chosen.of_cluster->site;
  const auto busy = chosen.figure("gpu_utilization"), counted_occupancy = chosen.figure(kOccupancyMetric);
  const auto occupancy = counted_occupancy
                             ? counted_occupancy
                             : diagnosis_for(results, chosen).gpu_idle.value_or(GpuIdle{}).occupancy;
  write_field(answer.figures, kOccupancyMetric, occupancy);
  answer.figures["occupancy_source"] = !occupancy ? Json() : Json(counted_occupancy ? "counters" : "trace");
  if (busy) {
    answer.evidence.push_back(fmt::format("Some kernel, however small, ran {} of the time ({}).",
                                          as_percent(*busy), trial_of(chosen)));
  }
  if (occupancy) {
    const bool is_well_used = *occupancy >= site.occupancy.good;
    answer.verdict = is_well_used ? "well_used" : "underused";
    answer.summary =
        fmt::format("{}: the SM occupancy of {} is {}, which is {}.{}", is_well_used ? "Yes" : "No",
                    results.name(chosen), as_percent(*occupancy), judge_occupancy(*occupancy, site.occupancy),
                    counted_occupancy ? "" : " That is an estimate from a short trace.");
  } else if (busy && *busy > kAlwaysBusy) {
    answer.verdict = "busy";
    answer.summary = fmt::format(
        "{} was busy {} of the time, but its SM occupancy could not be measured, so it may still be mostly "
        "empty.",
        results.name(chosen), as_percent(*busy));
  } else if (busy) {
    answer.verdict = "underused";
    answer.summary =
        fmt::format("No: {} was busy only {} of the time.", results.name(chosen), as_percent(*busy));
  } else if (const spec::GpuType* type = site.find_gpu(chosen.gpu);
             type != nullptr && spec::is_mig_slice(*type)) {
    answer.summary =
        "The data cannot tell: a MIG slice does not report its utilisation, and its occupancy could not be "
        "measured.";
  } else {
    answer.summary = "The data cannot tell: neither the card's occupancy nor its utilisation was sampled.";
    answer.next_step = "Check that nvidia-smi works inside a job, and that the trial lasts a few seconds.";
  }
}

}  // namespace

Answer answer_gpu_needed(const SweepResults& results, const Choices& choices) {
  Answer answer{"gpu_needed", "Is a GPU needed at all?"};
  if (choices.chosen() == nullptr) return answer;
  const Measured *cpu = nullptr, *gpu = nullptr, *fastest_gpu = nullptr;
  bool is_cut_short = false;
  for (const Measured* one : fair_comparison(results, choices)) {
    if (!is_on_cpu(*one) && one->has_flag(trial_flag::kGpuUnused)) continue;
    // Its best settings may be among those that it never tried.
    if (results.cut_short.contains({one->cluster, one->stage, one->gpu})) {
      is_cut_short = true;
      continue;
    }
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
  if (is_cut_short && (cpu == nullptr || gpu == nullptr)) {
    answer.summary = "The data cannot tell: not all the trials that compare the CPU with the GPUs have run.";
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
    if (answer.evidence.empty() && !results.flagged.contains(trial_flag::kGpuUnused))
      answer.next_step = "Run a stage with 'gpus: [cpu, all]' on a cluster that has GPUs.";
    return answer;
  }
  const Measured* untuned = as_untuned(results, *gpu, *cpu);
  // More workers would speed the CPU up too, so a lead from tuning does not count.
  const bool leads_when_tuned = gpu->samples_per_s() > kCpuWithinReach * cpu->samples_per_s();
  if (untuned != nullptr && leads_when_tuned) gpu = untuned;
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
  if (leads_when_tuned && lead <= kCpuWithinReach) {
    answer.summary = fmt::format(
        "The data cannot tell: with the same settings, {} is {} as fast as the CPU, and faster settings were "
        "tried only on GPUs.",
        results.name(*gpu), as_ratio(lead));
    answer.next_step = "Try the advised settings with no GPU.";
    return answer;
  }
  answer.verdict = lead > kCpuWithinReach ? "gpu" : "consider_cpu";
  answer.summary =
      fmt::format("{} the slowest GPU is {} as fast as the CPU.",
                  lead > kCpuWithinReach ? "Yes: even" : "You may not need one:", as_ratio(lead));
  if (lead <= kCpuWithinReach)
    answer.next_step = "Try your job with no GPU and more CPUs; such jobs often start sooner.";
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
  judge_use(results, *chosen, answer);
  if (answer.verdict != "underused") return answer;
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
