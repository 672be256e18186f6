// Asks NVIDIA's driver about the GPU. The driver is loaded at run time, so building needs no CUDA toolkit.
#pragma once

#include <string>

namespace trawl::worker {

struct GpuDescription {
  std::string name;
  // The first number of the compute capability: 7 for a V100, 8 for an A100.
  int generation = 0;
  // Among the visible cards.
  int index = 0;
  // As nvidia-smi writes it.
  std::string uuid;
};

// Describes a rank's card, or throws the reason why there is none. A rank that is bound to a card sees no
// other; otherwise the ranks of a node take the cards in order.
GpuDescription describe_gpu(int local_rank);

// Blocks until all the work queued on a cudaStream_t is done.
void wait_for_cuda_stream(void* stream);

// This thread must have used its GPU.
void pin_host_memory(void* start, std::size_t bytes);
void unpin_host_memory(void* start) noexcept;

}  // namespace trawl::worker
