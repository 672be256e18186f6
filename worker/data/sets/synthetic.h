// Noise in place of data. Reading a sample costs one copy.
#pragma once

#include <memory>

#include "worker/data/loading/dataset.h"

namespace trawl::worker::data {

// With the types, shapes and classes of `like`, but never encoded.
std::unique_ptr<Dataset> make_synthetic_dataset(const DatasetInfo& like);

std::unique_ptr<Dataset> make_synthetic_dataset(SampleKind kind, const DataSettings& settings);

}  // namespace trawl::worker::data
