#pragma once

#include <functional>
#include <utility>

#include "worker/base/torch_compat.h"

namespace trawl::worker {

// A phase that, after some eager runs, is captured as a CUDA graph and from then on replayed. A graph for
// each phase, instead of one for the step, lets the phases still be timed.
class GraphedPhase {
 public:
  // With no recorder, the phase stays eager. The eager runs let cuDNN choose its algorithms, and the
  // libraries create their handles, neither of which can be captured.
  GraphedPhase(compat::CudaGraphRecorder* recorder, int eager_runs, std::function<void()> work)
      : recorder_(recorder), eager_runs_left_(eager_runs), work_(std::move(work)) {}

  void operator()() {
    if (recorder_ != nullptr && eager_runs_left_-- == 0)
      work_ = std::exchange(recorder_, nullptr)->capture(work_);
    work_();
  }

 private:
  compat::CudaGraphRecorder* recorder_;
  int eager_runs_left_;
  std::function<void()> work_;
};

}  // namespace trawl::worker
