// Asks NVIDIA's driver about the GPU. The driver is loaded at run time, so building needs no CUDA toolkit.
#pragma once

#include <string>

namespace trawl::worker {

struct GpuDescription {
  std::string name;
  // The first number of the compute capability: 7 for a V100, 8 for an A100.
  int generation = 0;
};

// Describes CUDA device 0, or throws the reason why there is none.
GpuDescription describe_first_gpu();

// Blocks until all the work queued on a cudaStream_t is done.
void wait_for_cuda_stream(void* stream);

}  // namespace trawl::worker
