#pragma once

#include "worker/data/image.h"
#include "worker/data/random.h"

namespace trawl::worker {

// The distribution of torchvision's RandomResizedCrop: 8% to 100% of the area, at a ratio of 3:4 to 4:3.
Crop random_crop(Size image, Random& random);

}  // namespace trawl::worker
