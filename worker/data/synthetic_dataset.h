#pragma once

#include <memory>

#include "worker/data/dataset.h"

namespace trawl::worker {

// Noise with random labels. Reading a sample costs one copy.
std::unique_ptr<Dataset> make_synthetic_dataset(SampleShape shape, int classes);

}  // namespace trawl::worker
