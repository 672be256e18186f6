// The loader's work on an image, done on the device instead.
#pragma once

#include <ATen/ATen.h>

#include <span>

#include "worker/train/nvjpeg.h"

namespace trawl::worker {

// Decodes, crops, resizes and flips a batch on the current stream, into floats from 0 to 255.
// `loaded` is the batch on the host, where the loader has put the samples that it did not leave encoded.
at::Tensor decode_and_transform(std::span<const data::EncodedImage> images, const at::Tensor& loaded,
                                JpegBatchDecoder& decoder, c10::Device device);

}  // namespace trawl::worker
