#pragma once

#include "worker/data/loading/dataset.h"

namespace trawl::worker::data {

// Text as byte tokens, cut into consecutive windows of the sequence length.
std::unique_ptr<Dataset> open_text_dataset(const std::string& path, const DataSettings& settings);

}  // namespace trawl::worker::data
