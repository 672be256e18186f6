#include "worker/data/loading/loader.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <stdexcept>
#include <string>
#include <system_error>

namespace trawl::worker::data {
namespace {

constexpr std::size_t kAlignment = 64;
// Each unit of prefetch_factor gives a thread this much to do while another is held up by a slow file.
constexpr int kSamplesAheadPerThread = 8;
// With this many corrupt samples in succession, it is the data set that is wrong.
constexpr std::uint64_t kMostStandIns = 1000;

// The independent random sequences that one seed yields.
enum SeedUse : std::uint64_t { kOrderSeed, kTransformSeed };

std::size_t aligned(std::size_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

int depth_for(const LoaderOptions& options) {
  const int batches =
      (options.workers * kSamplesAheadPerThread + options.batch_size - 1) / options.batch_size;
  return options.prefetch_factor * std::min(batches, options.workers);
}

int this_thread_id() {
  thread_local const int id = static_cast<int>(syscall(SYS_gettid));
  return id;
}

}  // namespace

std::shared_ptr<void> allocate_on_heap(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  // One image spans 150 ordinary pages. Where the system grants huge ones, resizing is a tenth quicker.
  madvise(memory, bytes, MADV_HUGEPAGE);
  return {memory, [bytes](void* start) { munmap(start, bytes); }};
}

Loader::Loader(const Dataset& dataset, const LoaderOptions& options)
    : dataset_(dataset),
      options_(options),
      prefetch_depth_(depth_for(options)),
      order_(dataset.info().samples, hash_at(options.seed, kOrderSeed), dataset.settings().shuffle),
      batches_allowed_(prefetch_depth_) {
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
  const DatasetInfo& info = dataset_.info();
  const std::size_t samples = options_.batch_size;
  const std::size_t count = prefetch_depth_ + options_.batches_held;
  const std::size_t most_sample_bytes = PTRDIFF_MAX / count / samples - 2 * kAlignment;
  if (info.input.bytes() + info.target.bytes() > most_sample_bytes) throw std::bad_alloc();
  const std::size_t input_bytes = samples * info.input.bytes();
  const std::size_t target_bytes = samples * info.target.bytes();
  const std::size_t slot_bytes = aligned(input_bytes) + aligned(target_bytes);
  memory_ = options_.allocate(count * slot_bytes);
  slots_.resize(count);
  auto* start = static_cast<std::byte*>(memory_.get());
  for (Slot& slot : slots_) {
    if (info.format.encoded) slot.encoded.resize(samples);
    slot.batch = {{start, input_bytes}, {start + aligned(input_bytes), target_bytes}, slot.encoded};
    start += slot_bytes;
  }
}

Batch Loader::next() {
  Slot& slot = slot_of(batches_delivered_);
  if (threads_.empty()) {
    slot.batch.seconds = fill({batches_delivered_, 0, options_.batch_size}, *readers_.front());
    slot.samples_done = options_.batch_size;
  }
  std::unique_lock lock(mutex_);
  // The oldest held batch is given up now, and not once the next is ready: this is when the threads need
  // room.
  batches_allowed_ = batches_delivered_ + prefetch_depth_ + 1;
  slot_freed_.notify_one();
  batch_ready_.wait(lock, [&] { return slot.samples_done == options_.batch_size; });
  if (slot.failure) std::rethrow_exception(slot.failure);
  Batch batch = slot.batch;
  batch.epoch = batches_delivered_++ * options_.ranks * options_.batch_size / dataset_.info().samples;
  slot.samples_done = 0;
  slot.batch.seconds = {};
  return batch;
}

int Loader::batches_ready() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(std::ranges::count(slots_, options_.batch_size, &Slot::samples_done));
}

PhaseSeconds Loader::fill(const Share& share, SampleReader& reader) {
  Slot& slot = slot_of(share.batch);
  const std::size_t input_bytes = dataset_.info().input.bytes();
  const std::size_t target_bytes = dataset_.info().target.bytes();
  PhaseClock clock(options_.on_span, this_thread_id(), share.batch);
  const std::uint64_t start = (share.batch * options_.ranks + options_.rank) * options_.batch_size;
  for (int i = share.first; i < share.first + share.count && !stopping_; ++i) {
    const SampleSlot place{&slot.batch.inputs[i * input_bytes], &slot.batch.targets[i * target_bytes],
                           slot.encoded.empty() ? nullptr : &slot.encoded[i]};
    load_sample(start + i, place, reader, clock);
  }
  clock.stop();
  return clock.seconds();
}

// Another sample stands in for a corrupt one. Closing the gap instead would make every later batch depend on
// this one, and leaving it would change the batch's shape.
void Loader::load_sample(std::uint64_t position, const SampleSlot& slot, SampleReader& reader,
                         PhaseClock& clock) {
  const std::uint64_t samples = dataset_.info().samples;
  const std::uint64_t seed = hash_at(hash_at(options_.seed, kTransformSeed), position);
  std::uint64_t index = order_.sample_at(position);
  for (std::uint64_t stand_ins = 0; !stopping_; ++stand_ins) {
    try {
      Random random(seed);
      return reader.read(index, random, slot, clock);
    } catch (const CorruptData& error) {
      const std::string name = dataset_.name_of(index);
      dataset_.corruption().record({name, error.what()});
      if (stand_ins == std::min(samples, kMostStandIns)) {
        throw std::runtime_error((stand_ins == samples ? "every sample is" : "too many samples are") +
                                 (" corrupt, such as " + name) + ": " + error.what() +
                                 "; check the data set's kind and path");
      }
    }
    index = EpochOrder(samples, seed).sample_at(stand_ins);
  }
}

bool Loader::has_unclaimed_samples() const {
  return samples_claimed_ < batches_allowed_ * options_.batch_size;
}

// Shares are small so that the threads finish a batch together, yet spare cheap samples a lock each.
Loader::Share Loader::claim() {
  constexpr int kSharesPerThread = 4;
  const int size = std::max(1, options_.batch_size / (kSharesPerThread * options_.workers));
  const int first = static_cast<int>(samples_claimed_ % options_.batch_size);
  const Share share{samples_claimed_ / options_.batch_size, first,
                    std::min(size, options_.batch_size - first)};
  samples_claimed_ += share.count;
  return share;
}

void Loader::work(SampleReader& reader) {
  std::unique_lock lock(mutex_);
  while (true) {
    slot_freed_.wait(lock, [this] { return stopping_ || has_unclaimed_samples(); });
    if (stopping_) return;
    const Share share = claim();
    const bool more = has_unclaimed_samples();
    lock.unlock();
    // Each thread wakes the next, so that the training thread pays for one wake-up only.
    if (more) slot_freed_.notify_one();

    PhaseSeconds seconds{};
    std::exception_ptr failure;
    try {
      seconds = fill(share, reader);
    } catch (...) {
      failure = std::current_exception();
    }

    lock.lock();
    Slot& slot = slot_of(share.batch);
    if (failure && (!slot.failure || share.first < slot.failed_share)) {
      slot.failure = failure;
      slot.failed_share = share.first;
    }
    for (std::size_t phase = 0; phase < seconds.size(); ++phase) slot.batch.seconds[phase] += seconds[phase];
    slot.samples_done += share.count;
    if (slot.samples_done == options_.batch_size) batch_ready_.notify_one();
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

}  // namespace trawl::worker::data
