#include "orchestrator/analysis/advice/data_bottleneck.h"

#include "common/protocol.h"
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
  const bool is_only_the_models =
      !loader.result.params.contains(name) && training.result.params.contains(name);
  return name == kStorage || !(is_one_of(name, kLoaderKnobs) || is_only_the_models);
}

// The same model on the same GPU, with no loading.
const Measured* model_alone(const SweepResults& results, const Measured& training) {
  const Measured* found = nullptr;
  for (const Measured& one : results.measured) {
    if (is_confirmed(one, protocol::kSyntheticMode, training) && one.gpu() == training.gpu() &&
        std::ranges::all_of(differences(one, training),
                            [](const auto& name) { return is_one_of(name, kLoaderOnlyKnobs); }) &&
        training.rate() <= kAboveItsCeiling * one.rate())
      found = &one;
  }
  return found;
}

// The same workers with no model, and otherwise as alike as there is.
const Measured* loader_alone(const SweepResults& results, const Measured& training) {
  const auto distance = [&](const Measured& one) {
    return std::tuple(differences(one, training).size(),
                      std::abs(one.result.resources.cpus - training.result.resources.cpus),
                      one.stage->cache != training.stage->cache);
  };
  const Measured* found = nullptr;
  for (const Measured& one : results.measured) {
    if (is_confirmed(one, protocol::kNoopMode, training) && one.result.workers == training.result.workers &&
        (found == nullptr || distance(one) < distance(*found)))
      found = &one;
  }
  return found != nullptr && training.rate() <= kAboveItsCeiling * found->rate() ? found : nullptr;
}

}  // namespace

bool is_confirmed(const Measured& one, const char* mode, const Measured& training) {
  return one.stage->mode == mode && one.cluster == training.cluster &&
         !is_one_of(trial_flag::kUnconfirmed, one.flags) &&
         one.result.resources.ranks() == training.result.resources.ranks();
}

bool loads_same_data(const Measured& loader, const Measured& training) {
  return is_confirmed(loader, protocol::kNoopMode, training) &&
         (loader.stage->cache != cache_state::kWarm || training.stage->cache == cache_state::kWarm) &&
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
  return std::max(timed.value_or(0), model->differs_from(training) ? 1 - training.rate() / model->rate() : 0);
}

std::string DataBottleneck::verdict() const {
  if (const auto lost = loss()) return *lost >= kLargeLoss ? "data" : *lost <= kSmallLoss ? "model" : "both";
  if (loader == nullptr) return kCannotTell;
  const double lead = loader->rate() / training.rate();
  return lead <= kLoaderAtItsLimit ? "data" : lead >= kLoaderFarAhead ? "model" : kCannotTell;
}

}  // namespace trawl::analysis
