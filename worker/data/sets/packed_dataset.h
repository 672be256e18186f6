#pragma once

#include "worker/data/loading/dataset.h"

namespace trawl::worker::data {

// A file from `trawl-worker pack`, mapped into memory, with the transforms of an image folder.
std::unique_ptr<Dataset> open_packed_dataset(const std::string& path, const DataSettings& settings);

}  // namespace trawl::worker::data
