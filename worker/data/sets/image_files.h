// A data set of image files, with the usual ImageNet training transform: a random resized crop, a random flip
// and normalisation.
#pragma once

#include "worker/data/loading/dataset.h"
#include "worker/data/sets/image_source.h"

namespace trawl::worker::data {

std::unique_ptr<Dataset> open_image_files(ImageSourceOpener open_source, const std::string& path,
                                          const DataSettings& settings);

}  // namespace trawl::worker::data
