// Decodes JPEG files on the GPU. The library is loaded when it is first wanted, so the worker starts without
// it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "worker/data/loading/sample.h"

namespace trawl::worker {

struct DecodeJob {
  const data::EncodedImage* image = nullptr;
  // Device memory for the whole image: its red, green and blue planes, one after another.
  std::uint8_t* planes = nullptr;
};

class JpegBatchDecoder {
 public:
  virtual ~JpegBatchDecoder() = default;

  // Works on `stream`, a cudaStream_t, and returns when the pixels are there.
  virtual void decode(std::span<const DecodeJob> jobs, void* stream) = 0;
};

// Whether the build found nvJPEG.
bool has_nvjpeg();
// Throws Unsupported if this node cannot load it.
std::unique_ptr<JpegBatchDecoder> open_nvjpeg();

}  // namespace trawl::worker
