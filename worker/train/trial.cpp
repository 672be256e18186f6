#include "worker/train/trial.h"

#include <cmath>
#include <functional>
#include <stdexcept>

#include "worker/data/idx_dataset.h"
#include "worker/data/image_folder.h"
#include "worker/data/loader.h"
#include "worker/data/synthetic_dataset.h"
#include "worker/train/device.h"
#include "worker/train/events.h"
#include "worker/train/trainer.h"

namespace trawl::worker {
namespace {

// Reading the loss waits for a GPU, so it is rare.
constexpr double kSecondsBetweenMetrics = 1;

struct Phase {
  std::string_view name;
  std::function<void()> run;
};

std::unique_ptr<Dataset> open_dataset(const Settings& settings) {
  if (settings.dataset_kind == "idx") return open_idx_dataset(settings.dataset_path, settings.image_size);
  const int size = settings.image_size.value_or(builtin::kImageSize.standard);
  if (settings.dataset_kind == "image_folder") return open_image_folder(settings.dataset_path, size);
  constexpr int kImageNetClasses = 1000;
  return make_synthetic_dataset({3, size, size}, kImageNetClasses);
}

class Trial {
 public:
  Trial(const Settings& settings, RunnerLink& runner)
      : settings_(settings), runner_(runner), device_(settings), dataset_(open_dataset(settings)) {
    const DatasetInfo data = dataset_->info();
    if (!in_mode(protocol::kNoopMode)) trainer_ = make_trainer(settings, data, device_);
    timeline_ = trainer_ ? device_.make_timeline() : make_host_timeline();
    report_start(data);
    // The model keeps the real data's shape and classes, so that the modes can be compared.
    if (in_mode(protocol::kSyntheticMode)) dataset_ = make_synthetic_dataset(data.shape, data.classes);
    loader_.emplace(*dataset_,
                    LoaderOptions{.batch_size = settings.batch_size,
                                  .workers = in_mode(protocol::kSyntheticMode) ? 0 : settings.num_workers,
                                  .prefetch_factor = settings.prefetch_factor,
                                  .batches_held = 1 + timeline_->steps_ahead(),
                                  .seed = kSeed,
                                  .allocate = device_.batch_allocator()});
    if (in_mode(protocol::kSyntheticMode)) trainer_->set_batch(loader_->next());
  }

  void run() {
    const std::vector<Phase> phases = phases_of_a_step();
    std::vector<std::string_view> names;
    names.reserve(phases.size());
    for (const Phase& phase : phases) names.push_back(phase.name);
    StepTimer timer(*timeline_, names);

    double seconds_to_metrics = 0;
    for (std::uint64_t reported = 0; reported < runner_.stop_step();) {
      for (const Phase& phase : phases) {
        phase.run();
        timer.end_phase();
      }
      const StepTime* step = timer.end_step();
      if (step == nullptr) continue;
      runner_.send(step_event(settings_.batch_size, *step));
      ++reported;
      seconds_to_metrics -= step->seconds;
      if (seconds_to_metrics <= 0) {
        report_metrics();
        seconds_to_metrics = kSecondsBetweenMetrics;
      }
    }
    report_metrics();
  }

 private:
  bool in_mode(const char* mode) const { return settings_.mode == mode; }

  std::vector<Phase> phases_of_a_step() {
    std::vector<Phase> phases;
    if (!in_mode(protocol::kSyntheticMode))
      phases.push_back({"data_wait", [this] { batch_ = loader_->next(); }});
    if (in_mode(protocol::kTrainMode)) phases.push_back({"copy", [this] { trainer_->set_batch(batch_); }});
    if (trainer_) {
      phases.push_back({"forward", [this] { trainer_->forward(); }});
      phases.push_back({"backward", [this] { trainer_->backward(); }});
      phases.push_back({"optimizer", [this] { trainer_->update_weights(); }});
    }
    return phases;
  }

  void report_start(const DatasetInfo& data) {
    Provenance provenance = device_.provenance();
    provenance["seed"] = std::int64_t{kSeed};
    if (trainer_) provenance["model_parameters"] = trainer_->parameter_count();
    const bool has_epochs = settings_.dataset_kind != "synthetic";
    runner_.send(
        start_event(settings_.mode, has_epochs ? std::optional(data.samples) : std::nullopt, provenance));
  }

  void report_metrics() {
    if (!trainer_) return;
    if (const auto bytes = device_.peak_gpu_bytes()) {
      runner_.send(metric_event("gpu_memory", static_cast<double>(*bytes)));
    }
    const std::optional<double> loss = trainer_->take_mean_loss();
    if (!loss) return;
    if (!std::isfinite(*loss)) {
      throw std::runtime_error(
          "the loss is no longer finite, so these steps are not real training; try a larger "
          "batch_size or another precision");
    }
    runner_.send(metric_event("loss", *loss));
  }

  const Settings& settings_;
  RunnerLink& runner_;
  Device device_;
  std::unique_ptr<Dataset> dataset_;
  std::optional<Loader> loader_;
  Batch batch_;
  std::unique_ptr<Trainer> trainer_;  // Null in noop mode.
  std::unique_ptr<Timeline> timeline_;
};

}  // namespace

void run_trial(const Settings& settings, RunnerLink& runner) { Trial(settings, runner).run(); }

}  // namespace trawl::worker
