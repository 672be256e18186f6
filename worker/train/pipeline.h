// The parts of a trial, from data set to model, put together as its settings ask.
#pragma once

#include <memory>

#include "worker/data/loading/loader.h"
#include "worker/train/batch_feeder.h"
#include "worker/train/device.h"
#include "worker/train/ranks/allreduce_load.h"
#include "worker/train/trainer.h"

namespace trawl::worker {

// Later members use earlier ones.
struct Pipeline {
  // `decoder` takes the place of nvJPEG, on any device.
  Pipeline(const Settings& settings, const data::SpanHook& on_loader_span,
           std::shared_ptr<JpegBatchDecoder> decoder = nullptr);

  // After the last step. A rank that closed its connections at once could cut off the end of another's sum.
  void wait_for_other_ranks() const {
    if (communicator) communicator->sum_numbers({0});
  }

  Device device;
  Architecture architecture;
  Optimisations use;
  // Null if the ranks exchange nothing.
  Membership communicator;
  // In allreduce mode, which has only a timeline of what follows.
  std::unique_ptr<AllreduceLoad> allreduce;
  std::unique_ptr<data::Dataset> dataset;
  // What the loader reads in synthetic mode.
  std::unique_ptr<data::Dataset> noise;
  std::unique_ptr<Timeline> timeline;
  std::unique_ptr<data::Loader> loader;
  // Null in noop mode, unless the device does the decoding.
  std::unique_ptr<BatchFeeder> feeder;
  // Null in noop mode.
  std::unique_ptr<Trainer> trainer;
};

}  // namespace trawl::worker
