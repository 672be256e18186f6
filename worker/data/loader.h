// An endless, ordered stream of full batches, filled by a pool of threads into a ring of reused buffers.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "worker/data/dataset.h"
#include "worker/data/epoch_order.h"

namespace trawl::worker {

struct Batch {
  std::span<float> inputs;  // Sample, channel, row, column.
  std::span<std::int64_t> labels;
};

// Returns memory aligned to 64 bytes, or throws.
using Allocator = std::function<std::shared_ptr<void>(std::size_t bytes)>;
std::shared_ptr<void> allocate_on_heap(std::size_t bytes);

struct LoaderOptions {
  int batch_size = 1;
  // With 0, `next` loads on the caller's thread.
  int workers = 0;
  // Batches that each worker may have ready or under way.
  int prefetch_factor = 1;
  // How many of the latest batches stay valid. A GPU still reads one while the host fetches the next.
  int batches_held = 1;
  std::uint64_t seed = 0;
  Allocator allocate = allocate_on_heap;
};

// What the batches hold depends on the data set and the seed alone, never on the threads.
class Loader {
 public:
  Loader(const Dataset& dataset, const LoaderOptions& options);
  ~Loader();

  // Waits for the next batch. If loading it failed, throws that failure.
  Batch next();

 private:
  struct Slot {
    Batch batch;
    bool ready = false;
    std::exception_ptr failure;
  };

  Slot& slot_of(std::uint64_t batch_number) { return slots_[batch_number % slots_.size()]; }
  void allocate_slots();
  void fill(std::uint64_t batch_number, SampleReader& reader);
  void work(SampleReader& reader);
  void stop();

  LoaderOptions options_;
  std::size_t sample_floats_;
  EpochOrder order_;
  std::shared_ptr<void> memory_;
  std::vector<Slot> slots_;
  std::vector<std::unique_ptr<SampleReader>> readers_;

  std::mutex mutex_;
  std::condition_variable slot_freed_;
  std::condition_variable batch_ready_;
  std::uint64_t claimed_ = 0;
  std::uint64_t delivered_ = 0;
  // Workers may claim batches below this number.
  std::uint64_t claim_limit_;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace trawl::worker
