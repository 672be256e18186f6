#include "worker/data/loader.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <stdexcept>
#include <string>
#include <system_error>

namespace trawl::worker {
namespace {

constexpr std::size_t kAlignment = 64;

std::size_t aligned(std::size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

}  // namespace

std::shared_ptr<void> allocate_on_heap(std::size_t bytes) {
  void* memory = std::aligned_alloc(kAlignment, aligned(bytes));
  if (memory == nullptr) throw std::bad_alloc();
  return {memory, std::free};
}

Loader::Loader(const Dataset& dataset, const LoaderOptions& options)
    : options_(options),
      sample_floats_(dataset.info().shape.floats()),
      order_(dataset.info().samples, hash_at(options.seed, 0)),
      claim_limit_(static_cast<std::uint64_t>(options.workers) * options.prefetch_factor) {
  allocate_slots();
  for (int i = 0; i < std::max(1, options.workers); ++i) readers_.push_back(dataset.reader());
  try {
    for (int i = 0; i < options.workers; ++i) threads_.emplace_back([this, i] { work(*readers_[i]); });
  } catch (const std::system_error& error) {
    stop();
    throw std::runtime_error("cannot start " + std::to_string(options.workers) +
                             " loader threads: " + error.what() + "; lower num_workers");
  }
}

Loader::~Loader() { stop(); }

// One allocation for all slots: the system refuses a ring that cannot fit, where it would grant each slot.
void Loader::allocate_slots() {
  const std::size_t samples = options_.batch_size;
  const std::size_t input_bytes = aligned(samples * sample_floats_ * sizeof(float));
  const std::size_t slot_bytes = input_bytes + aligned(samples * sizeof(std::int64_t));
  const std::size_t count = claim_limit_ + options_.batches_held;
  if (slot_bytes > PTRDIFF_MAX / count) throw std::bad_alloc();
  memory_ = options_.allocate(count * slot_bytes);
  slots_.resize(count);
  auto* start = static_cast<std::byte*>(memory_.get());
  for (Slot& slot : slots_) {
    slot.batch = {{reinterpret_cast<float*>(start), samples * sample_floats_},
                  {reinterpret_cast<std::int64_t*>(start + input_bytes), samples}};
    start += slot_bytes;
  }
}

Batch Loader::next() {
  Slot& slot = slot_of(delivered_);
  if (threads_.empty()) {
    fill(delivered_++, *readers_.front());
    return slot.batch;
  }
  std::unique_lock lock(mutex_);
  batch_ready_.wait(lock, [&] { return slot.ready; });
  if (slot.failure) std::rethrow_exception(slot.failure);
  slot.ready = false;
  ++delivered_;
  ++claim_limit_;
  lock.unlock();
  slot_freed_.notify_one();
  return slot.batch;
}

void Loader::fill(std::uint64_t batch_number, SampleReader& reader) {
  const Batch& batch = slot_of(batch_number).batch;
  const std::uint64_t transform_seed = hash_at(options_.seed, 1);
  for (std::size_t i = 0; i < batch.labels.size() && !stopping_; ++i) {
    const std::uint64_t position = batch_number * batch.labels.size() + i;
    Random random(hash_at(transform_seed, position));
    batch.labels[i] = reader.read(order_.sample_at(position), random, &batch.inputs[i * sample_floats_]);
  }
}

void Loader::work(SampleReader& reader) {
  while (true) {
    std::unique_lock lock(mutex_);
    slot_freed_.wait(lock, [this] { return stopping_ || claimed_ < claim_limit_; });
    if (stopping_) return;
    const std::uint64_t batch_number = claimed_++;
    lock.unlock();

    Slot& slot = slot_of(batch_number);
    try {
      fill(batch_number, reader);
    } catch (...) {
      slot.failure = std::current_exception();
    }
    lock.lock();
    slot.ready = true;
    lock.unlock();
    batch_ready_.notify_one();
  }
}

void Loader::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  slot_freed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace trawl::worker
