// Decodes only the part of a JPEG that a crop needs.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "worker/data/image.h"

namespace trawl::worker {

// One per thread; it reuses its buffers. Failures throw std::runtime_error and leave it usable.
class JpegDecoder {
 public:
  JpegDecoder();
  ~JpegDecoder();

  // Reads the header. `file` must last until `decode` returns.
  Size open(std::span<const std::uint8_t> file);

  // Decodes `crop` of the opened image, shrunk if it is far larger than the `output_size` it will be resized
  // to. The result lasts until the next call.
  Region decode(const Crop& crop, int output_size);

 private:
  class Library;
  std::unique_ptr<Library> library_;
  std::vector<std::uint8_t> pixels_;
  std::vector<std::uint8_t*> rows_;
};

}  // namespace trawl::worker
