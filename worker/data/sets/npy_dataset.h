#pragma once

#include "worker/data/loading/dataset.h"

namespace trawl::worker::data {

// Numeric sequences. `path` is a folder with inputs.npy and targets.npy (or x.npy and y.npy), or one .npy
// file, whose target is then the step that follows each input.
std::unique_ptr<Dataset> open_npy_dataset(const std::string& path, const DataSettings& settings);

}  // namespace trawl::worker::data
