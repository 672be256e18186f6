// Which part of an image becomes the sample.
#pragma once

#include "worker/data/loading/random.h"
#include "worker/data/loading/sample.h"

namespace trawl::worker::data {

// The distribution of torchvision's RandomResizedCrop: 8% to 100% of the area, at a ratio of 3:4 to 4:3.
Crop random_crop(Size image, Random& random);

struct View {
  Crop crop;
  bool flip = false;
};

// A random crop, flipped half the time; without transforms, the largest central square.
View choose_view(Size image, bool transforms, Random& random);

}  // namespace trawl::worker::data
