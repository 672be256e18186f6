// An endless, ordered stream of full batches, filled by a pool of threads into a ring of reused buffers.
//
// The threads share out the samples of the earliest unfinished batch, where PyTorch gives each worker whole
// batches. So the ring does not grow with the threads, and batches arrive evenly instead of in bursts.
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

#include "worker/data/loading/dataset.h"
#include "worker/data/loading/epoch_order.h"

namespace trawl::worker::data {

struct Batch {
  // Sample after sample, as DatasetInfo describes them. Each starts on a multiple of 64 bytes.
  std::span<std::byte> inputs;
  std::span<std::byte> targets;
  // One for each sample if the format is encoded, else empty.
  std::span<const EncodedImage> encoded;
  // That of its first sample, or with several ranks of rank 0's; from 0.
  std::uint64_t epoch = 0;
  PhaseSeconds seconds{};
};

// Returns memory aligned to 64 bytes, or throws. A loader calls it once, from its constructor.
using Allocator = std::function<std::shared_ptr<void>(std::size_t bytes)>;
std::shared_ptr<void> allocate_on_heap(std::size_t bytes);

struct LoaderOptions {
  int batch_size = 1;
  // With 0, `next` loads on the caller's thread.
  int workers = 0;
  // Batches ready or under way; multiplied where one batch is too small to occupy every thread.
  int prefetch_factor = 1;
  // How many of the latest batches stay valid, counting one that `next` is waiting for. A GPU still reads one
  // while the host fetches the next.
  int batches_held = 1;
  std::uint64_t seed = 0;
  // The ranks take the stream's batches in turn, so together they see what one rank with a larger batch
  // would.
  int rank = 0;
  int ranks = 1;
  Allocator allocate = allocate_on_heap;
  SpanHook on_span;
};

// What the batches hold depends on the data set and the seed alone, never on the threads.
class Loader {
 public:
  Loader(const Dataset& dataset, const LoaderOptions& options);
  ~Loader();

  // Waits for the next batch. If loading it failed, throws that failure.
  Batch next();

  // The most batches that can be ready before they are asked for.
  int prefetch_depth() const { return prefetch_depth_; }
  // How many are ready now.
  int batches_ready() const;

 private:
  struct Slot {
    Batch batch;
    std::vector<EncodedImage> encoded;
    int samples_done = 0;
    // That of the earliest sample, whichever thread met it first.
    std::exception_ptr failure;
    int failed_share = 0;
  };

  // The part of one batch that one thread fills.
  struct Share {
    std::uint64_t batch = 0;
    int first = 0;
    int count = 0;
  };

  Slot& slot_of(std::uint64_t batch_number) { return slots_[batch_number % slots_.size()]; }
  void allocate_slots();
  PhaseSeconds fill(const Share& share, SampleReader& reader);
  void load_sample(std::uint64_t position, const SampleSlot& slot, SampleReader& reader, PhaseClock& clock);
  bool has_unclaimed_samples() const;
  Share claim();
  void work(SampleReader& reader);
  void stop();

  const Dataset& dataset_;
  LoaderOptions options_;
  int prefetch_depth_;
  EpochOrder order_;
  std::shared_ptr<void> memory_;
  std::vector<Slot> slots_;
  std::vector<std::unique_ptr<SampleReader>> readers_;

  mutable std::mutex mutex_;
  std::condition_variable slot_freed_;
  std::condition_variable batch_ready_;
  std::uint64_t samples_claimed_ = 0;
  std::uint64_t batches_delivered_ = 0;
  // Threads may claim samples of the batches below this number.
  std::uint64_t batches_allowed_;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace trawl::worker::data
