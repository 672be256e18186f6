#include "orchestrator/analysis/advice/data_bottleneck.h"

#include "common/trial/flags.h"
#include "orchestrator/analysis/advice/answers.h"

namespace trawl::analysis {
namespace {

constexpr double kLargeLoss = 0.20;
// Of the loader's rate alone to the training rate.
constexpr double kLoaderAtItsLimit = 1.1;
constexpr double kLoaderFarAhead = 3;
// A rate this far above its ceiling shows that the ceiling is of something else.
constexpr double kAboveItsCeiling = 1.15;

const Strings kLoaderOnlyKnobs = {kNumWorkers, kPrefetchFactor, "pin_memory", "persistent_workers"};

// A parameter in which they differ may change how samples are made, such as their size or where they are
// read.
bool loads_other_data(const std::string& name, const Measured& loader, const Measured& training) {
  const bool is_only_the_models = !loader.params.contains(name) && training.params.contains(name);
  return name == kStorage || !(is_one_of(name, kLoaderKnobs) || is_only_the_models);
}

// The same model on the same GPU, with no loading.
const Measured* model_alone(const SweepResults& results, const Measured& training) {
  const Measured* found = nullptr;
  for (const Measured& one : results.measured) {
    if (is_confirmed(one, Mode::kSynthetic, training) && one.gpu == training.gpu &&
        std::ranges::all_of(differences(one, training),
                            [](const auto& name) { return is_one_of(name, kLoaderOnlyKnobs); }) &&
        training.samples_per_s() <= kAboveItsCeiling * one.samples_per_s())
      found = &one;
  }
  return found;
}

// The same workers with no model, and otherwise as alike as there is.
const Measured* loader_alone(const SweepResults& results, const Measured& training) {
  const auto distance = [&](const Measured& one) {
    return std::tuple(differences(one, training).size(),
                      std::abs(one.resources.cpus - training.resources.cpus),
                      one.of_stage->cache != training.of_stage->cache);
  };
  const Measured* found = nullptr;
  for (const Measured& one : results.measured) {
    if (is_confirmed(one, Mode::kNoop, training) && one.workers() == training.workers() &&
        (found == nullptr || distance(one) < distance(*found)))
      found = &one;
  }
  return found != nullptr && training.samples_per_s() <= kAboveItsCeiling * found->samples_per_s() ? found
                                                                                                   : nullptr;
}

}  // namespace

bool is_confirmed(const Measured& one, Mode mode, const Measured& training) {
  return one.mode == mode && one.cluster == training.cluster && !one.has_flag(trial_flag::kUnconfirmed) &&
         one.resources.ranks() == training.resources.ranks();
}

bool loads_same_data(const Measured& loader, const Measured& training) {
  return is_confirmed(loader, Mode::kNoop, training) &&
         (loader.of_stage->cache != CacheState::kWarm || training.of_stage->cache == CacheState::kWarm) &&
         std::ranges::none_of(differences(loader, training),
                              [&](const auto& name) { return loads_other_data(name, loader, training); });
}

std::optional<double> share_of_step(const Measured& one, const std::string& phase) {
  const auto seconds = one.figure("phase." + phase), step = one.figure("step_s");
  return seconds && step > 0 ? std::optional(*seconds / step.value_or(1)) : std::nullopt;
}

DataBottleneck::DataBottleneck(const SweepResults& results, const Measured& one)
    : training(one),
      model(model_alone(results, one)),
      loader(loader_alone(results, one)),
      waiting(share_of_step(one, "data_wait")),
      copying(share_of_step(one, "copy")) {}

// A timer misses what busy loader threads cost the training thread, and a synthetic batch may be copied too.
std::optional<double> DataBottleneck::loss() const {
  std::optional<double> timed;
  if (waiting || copying) timed = waiting.value_or(0) + copying.value_or(0);
  if (model == nullptr) return timed;
  return std::max(timed.value_or(0),
                  model->differs_from(training) ? 1 - training.samples_per_s() / model->samples_per_s() : 0);
}

std::string DataBottleneck::verdict() const {
  if (const auto lost = loss()) return *lost >= kLargeLoss ? "data" : *lost <= kSmallLoss ? "model" : "both";
  if (loader == nullptr) return kCannotTell;
  const double lead = loader->samples_per_s() / training.samples_per_s();
  return lead <= kLoaderAtItsLimit ? "data" : lead >= kLoaderFarAhead ? "model" : kCannotTell;
}

}  // namespace trawl::analysis
