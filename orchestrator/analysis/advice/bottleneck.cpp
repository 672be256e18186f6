// Whether data or the model holds training back, in which phase, and what it takes to feed each GPU type.
#include "common/protocol.h"
#include "common/trial/flags.h"
#include "orchestrator/analysis/advice/answers.h"
#include "orchestrator/analysis/advice/data_bottleneck.h"

namespace trawl::analysis {
namespace {

// How much faster than a GPU a loader must be, alone, to be trusted to feed it.
constexpr double kLoaderWithRoom = 1.25;

std::string describe_loader_size(const Measured& one) {
  const std::string cpus = counted(one.resources.cpus, "CPU");
  return one.params.contains(kNumWorkers) ? counted(one.workers(), "worker") + " on " + cpus : cpus;
}

void give_data_evidence(const SweepResults& results, const DataBottleneck& bottleneck, Strings& evidence) {
  const Measured& training = bottleneck.training;
  evidence.push_back(fmt::format("{} trains at {} with {} ({}).", results.name(training),
                                 as_rate(training.samples_per_s()), describe_loader_size(training),
                                 trial_of(training)));
  if (bottleneck.model != nullptr)
    evidence.push_back(fmt::format("The model alone does {} ({}).",
                                   as_rate(bottleneck.model->samples_per_s()), trial_of(*bottleneck.model)));
  if (bottleneck.loader != nullptr) {
    const Strings differing = differences(*bottleneck.loader, training);
    evidence.push_back(
        fmt::format("Loading alone, with {}{}, does {} ({}).", describe_loader_size(*bottleneck.loader),
                    differing.empty() ? "" : " and another " + join(differing),
                    as_rate(bottleneck.loader->samples_per_s()), trial_of(*bottleneck.loader)));
  }
  if (bottleneck.waiting)
    evidence.push_back(fmt::format("A step waits for data {} of its time.", as_percent(*bottleneck.waiting)));
  if (const double timed = bottleneck.waiting.value_or(0) + bottleneck.copying.value_or(0);
      bottleneck.waiting && bottleneck.loss() > timed + kSmallLoss) {
    evidence.push_back(
        fmt::format("It is {} slower than the model alone, which is more than its waits: "
                    "the loader may also take CPU time from the training thread.",
                    as_percent(bottleneck.loss().value_or(0))));
  }
  if (bottleneck.copying > kSmallLoss)
    evidence.push_back(
        fmt::format("Copying to the device takes {}.", as_percent(bottleneck.copying.value_or(0))));
}

// Two runs of the loader that differ only in the page cache.
std::optional<std::string> phase_by_cache(const SweepResults& results, const Measured& loader,
                                          Strings& evidence) {
  std::map<CacheState, double> rates;
  for (const Measured& one : results.measured) {
    if (is_confirmed(one, Mode::kNoop, loader) && one.of_stage->cache && differences(one, loader).empty() &&
        one.resources.cpus == loader.resources.cpus)
      rates[one.of_stage->cache.value_or(CacheState::kMixed)] = one.samples_per_s();
  }
  if (!rates.contains(CacheState::kCold) || !rates.contains(CacheState::kWarm)) return std::nullopt;
  evidence.push_back(fmt::format("Loading does {} from storage, and {} from memory.",
                                 as_rate(rates[CacheState::kCold]), as_rate(rates[CacheState::kWarm])));
  return rates[CacheState::kCold] < rates[CacheState::kWarm] / 2 ? "storage" : "decoding";
}

std::optional<std::string> slow_data_phase(const SweepResults& results, const DataBottleneck& bottleneck,
                                           Strings& evidence) {
  constexpr double kBusy = 0.8;
  constexpr double kIdle = 0.5;
  if (bottleneck.copying > kSmallLoss && bottleneck.copying > bottleneck.waiting) return "copying";
  const Measured& training = bottleneck.training;
  if (const auto reading = training.figure("phase.read")) {
    double all = *reading;
    for (const char* phase : {"phase.decode", "phase.transform", "phase.collate"})
      all += training.figure(phase).value_or(0);
    if (all > 0) {
      evidence.push_back(
          fmt::format("The loader spends {} of its time reading, and the rest decoding and transforming.",
                      as_percent(*reading / all)));
      if (*reading <= all / 2) return "decoding";
      return training.cache == CacheState::kWarm ? std::nullopt : std::optional("storage");
    }
  }
  if (bottleneck.loader == nullptr) return std::nullopt;
  const Measured& loader = *bottleneck.loader;
  if (auto phase = phase_by_cache(results, loader, evidence)) return phase;
  const auto cores = loader.figure("cpu_cores");
  if (!cores) return std::nullopt;
  const double usable = std::clamp<double>(loader.workers(), 1, loader.resources.cpus);
  evidence.push_back(
      fmt::format("Loading alone keeps {} of {:.0f} cores busy.", format_figure(*cores), usable));
  if (*cores >= kBusy * usable) return "decoding";

  // Idle cores may also be waiting for a lock, or for other programs to leave them.
  const bool read_storage = loader.cache && loader.cache != CacheState::kWarm;
  return *cores < kIdle * usable && read_storage ? std::optional("storage") : std::nullopt;
}

std::string describe_compute(const Measured& training, Strings& evidence) {
  Strings shares;
  for (const char* phase : {"forward", "backward", "optimizer", "communication"}) {
    if (const auto share = share_of_step(training, phase))
      shares.push_back(fmt::format("{} {}", phase, as_percent(*share)));
  }
  if (!shares.empty()) evidence.push_back(fmt::format("Of a step: {}.", join(shares)));
  return share_of_step(training, "communication") > 0.5 ? "communication" : "compute";
}

// The training trial is the proof where it does not wait; a loader alone can only show that less might do.
Json describe_feeding(const SweepResults& results, const Measured& training, Strings& evidence) {
  const DataBottleneck bottleneck(results, training);
  const bool is_starved = bottleneck.verdict() == "data";
  // What it would take if it never waited. A starved GPU's own rate says nothing of that.
  constexpr double kMostLoss = 0.99;
  double appetite = training.samples_per_s() / (1 - std::min(kMostLoss, bottleneck.loss().value_or(0)));
  if (bottleneck.model != nullptr)
    appetite = std::min(appetite, std::max(bottleneck.model->samples_per_s(), training.samples_per_s()));
  const bool knows_appetite = !is_starved || bottleneck.loss();
  const auto size = [](const Measured& one) { return std::pair(one.resources.cpus, one.workers()); };
  const Measured* least = bottleneck.verdict() == "model" ? &training : nullptr;
  for (const Measured& one : results.measured) {
    if (knows_appetite && loads_same_data(one, training) &&
        one.samples_per_s() >= kLoaderWithRoom * appetite && (least == nullptr || size(one) < size(*least)))
      least = &one;
  }
  Json row = {{"cluster", training.cluster}, {"gpu", training.gpu}, {"cpus", nullptr},
              {"workers", nullptr},          {"trial_id", nullptr}, {"confirmed", least == &training}};
  if (least == nullptr) {
    if (is_starved && knows_appetite) {
      evidence.push_back(
          fmt::format("To keep {} fed needs {}, and no loader that was tried does that with room to spare.",
                      results.name(training), as_rate(appetite)));
    }
    return row;
  }
  row.update({{"cpus", least->resources.cpus}, {"workers", least->workers()}, {"trial_id", least->id}});
  evidence.push_back(
      least == &training
          ? fmt::format("{} is fed by {}.", results.name(training), describe_loader_size(training))
          : fmt::format("To keep {} fed needs {}; {} would do, going by loading alone ({}, {}).",
                        results.name(training), as_rate(appetite), describe_loader_size(*least),
                        as_rate(least->samples_per_s()), trial_of(*least)));
  return row;
}

bool has_tried_fewer_cpus(const SweepResults& results, const Measured& training) {
  return training.resources.cpus == 1 || std::ranges::any_of(results.measured, [&](const Measured& one) {
           return one.cluster == training.cluster && one.gpu == training.gpu && one.mode == training.mode &&
                  one.resources.cpus < training.resources.cpus;
         });
}

std::string remedy_for_phase(const std::optional<std::string>& phase) {
  if (phase == "storage")
    return "Copy the data to the node's disk with 'workload.stage_in', or pack it into shards.";
  if (phase == "decoding")
    return "Sweep more resources.cpus together with num_workers, or store smaller images.";
  if (phase == "copying") return "Sweep pin_memory, and send bytes to be normalised on the GPU.";
  return "Run a noop stage with 'cache: cold' and one with 'cache: warm', to tell storage from decoding.";
}

void conclude_on_data(const SweepResults& results, const DataBottleneck& bottleneck, Answer& answer) {
  const auto phase = slow_data_phase(results, bottleneck, answer.evidence);
  write_field(answer.figures, "phase", phase);
  const std::string by = phase ? ", chiefly by " + *phase : "";
  const auto loss = bottleneck.loss();
  answer.summary = answer.verdict == "both"
                       ? fmt::format("Mostly by the model, but data costs {} of the time{}.",
                                     as_percent(loss.value_or(0)), by)
                       : fmt::format("By data loading{}{}.", by,
                                     loss ? ": it costs " + as_percent(*loss) + " of the time" : "");
  answer.next_step = remedy_for_phase(phase);
  if (bottleneck.model != nullptr &&
      bottleneck.model->samples_per_s() > bottleneck.training.samples_per_s()) {
    *answer.next_step +=
        fmt::format(" With no loading at all it was {} as fast, so that is the most to gain.",
                    as_ratio(bottleneck.model->samples_per_s() / bottleneck.training.samples_per_s()));
  }
}

}  // namespace

Answer answer_bottleneck(const SweepResults& results, const Choices& choices) {
  Answer answer{"bottleneck", "Is training held back by data loading or by the model?"};
  const Measured* training = choices.chosen();
  if (training == nullptr || training->mode == Mode::kSynthetic) {
    answer.summary = "The data cannot tell: no training trial has a result.";
    return answer;
  }
  const DataBottleneck bottleneck(results, *training);
  const bool is_builtin = training->of_cluster->workload.is_builtin();
  answer.verdict = bottleneck.verdict();
  answer.figures = {{"phase", nullptr},
                    {"loader", is_builtin ? "built-in" : "own"},
                    {"train_samples_per_s", training->samples_per_s()},
                    {"noop_samples_per_s",
                     bottleneck.loader == nullptr ? Json() : Json(bottleneck.loader->samples_per_s())},
                    {"synthetic_samples_per_s",
                     bottleneck.model == nullptr ? Json() : Json(bottleneck.model->samples_per_s())},
                    {"feeding", Json::array()}};
  write_field(answer.figures, "lost_share", bottleneck.loss());
  give_data_evidence(results, bottleneck, answer.evidence);
  if (answer.verdict == "model") {
    const std::string phase = describe_compute(*training, answer.evidence);
    write_field(answer.figures, "phase", phase);
    answer.summary = fmt::format("By the model ({}): data arrives in time.", phase);
    if (!has_tried_fewer_cpus(results, *training) && training->gpu != protocol::kNoGpu)
      answer.next_step =
          "Fewer CPUs may do, and start sooner: end the sweep with a stage that sweeps resources.cpus.";
  } else if (const auto reason = training->facts.why_unsupported(name_of(Mode::kSynthetic));
             reason && answer.verdict == kCannotTell) {
    answer.summary = fmt::format("The data cannot tell, because {}.", *reason);
    answer.next_step = "See where its time goes with 'trawl profile'.";
  } else if (answer.verdict == kCannotTell) {
    answer.summary = "The data cannot tell.";
    answer.next_step =
        results.flagged.contains(trial_flag::kUnconfirmed)
            ? "Have the program confirm its mode in its 'start' event; until then it may have trained in "
              "every mode."
            : "End the sweep with a stage of 'mode: synthetic', which runs the model with no loading.";
  } else {
    conclude_on_data(results, bottleneck, answer);
  }
  for (const Measured* one : choices.best) {
    if (one->gpu != protocol::kNoGpu)
      answer.figures["feeding"].push_back(describe_feeding(results, *one, answer.evidence));
  }
  answer.evidence.emplace_back(is_builtin ? "This is trawl's built-in loader, which needs fewer CPUs than "
                                            "PyTorch's. Take its figures as headroom, not "
                                            "as a request for a Python job; for that, sweep your own program."
                                          : "These figures are of your program's own loader.");
  return answer;
}

}  // namespace trawl::analysis
