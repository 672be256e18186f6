#include "worker/data/loading/loader.h"

#include <set>

#include "tests/worker/data/loading.h"

namespace trawl::worker::data {
namespace {

// A sample's label is its index, and its one value is a random draw.
class NumberedDataset : public Dataset {
 public:
  explicit NumberedDataset(int samples, const DataSettings& settings = {}) : Dataset(settings) {
    info_ = describe_sequences(1, 1, samples);
    info_.samples = samples;
  }

  std::unique_ptr<SampleReader> reader() const override { return std::make_unique<Reader>(*this); }

  std::function<bool(std::uint64_t index)> is_corrupt = [](std::uint64_t) { return false; };
  mutable std::atomic<int> reads = 0;

 private:
  struct Reader : SampleReader {
    explicit Reader(const NumberedDataset& dataset) : dataset(dataset) {}
    void read(std::uint64_t index, Random& random, const SampleSlot& slot, PhaseClock& clock) override {
      clock.enter(Phase::kRead);
      if (dataset.is_corrupt(index)) throw CorruptData("it is bad");
      clock.enter(Phase::kTransform);
      *reinterpret_cast<float*>(slot.input) = static_cast<float>(random.uniform(0, 1));
      slot.set_class(static_cast<std::int64_t>(index));
      ++dataset.reads;
    }
    const NumberedDataset& dataset;
  };
};

using Samples = std::vector<std::pair<std::int64_t, float>>;

Samples samples_of(const Batch& batch) {
  const std::vector<float> draws = values_of<float>(batch.inputs);
  Samples samples;
  for (const std::int64_t label : values_of<std::int64_t>(batch.targets))
    samples.emplace_back(label, draws[samples.size()]);
  return samples;
}

Samples first_samples(std::size_t count, int dataset_size, const LoaderOptions& options) {
  const NumberedDataset dataset(dataset_size);
  Loader loader(dataset, options);
  Samples samples;
  while (samples.size() < count) std::ranges::copy(samples_of(loader.next()), std::back_inserter(samples));
  return samples;
}

TEST(Loader, RanksTogetherSeeWhatOneRankWithALargerBatchSees) {
  // No epoch ends with a step, and a corrupt sample needs a stand-in.
  NumberedDataset dataset(17);
  dataset.is_corrupt = [](std::uint64_t index) { return index == 5; };
  Loader whole(dataset, {.batch_size = 12});
  std::vector<std::unique_ptr<Loader>> ranks(3);
  for (int rank = 0; rank < 3; ++rank) {
    ranks[rank] = std::make_unique<Loader>(
        dataset, LoaderOptions{.batch_size = 4, .workers = rank, .rank = rank, .ranks = 3});
  }
  for (int step = 0; step < 6; ++step) {
    const Batch expected = whole.next();
    Samples together;
    for (const auto& rank : ranks) {
      const Batch batch = rank->next();
      EXPECT_EQ(batch.epoch, expected.epoch);
      std::ranges::copy(samples_of(batch), std::back_inserter(together));
    }
    EXPECT_EQ(together, samples_of(expected));
  }
}

TEST(Loader, EachEpochYieldsEverySampleOnceEvenWhenABatchIsLargerThanTheDataSet) {
  for (const int size : {1, 2, 5, 16, 17, 1000}) {
    const Samples samples = first_samples(4 * size, size, {.batch_size = 7, .workers = 3});
    for (int epoch = 0; epoch < 4; ++epoch) {
      std::vector<int> seen(size);
      for (int i = 0; i < size; ++i) ++seen.at(samples[epoch * size + i].first);
      EXPECT_THAT(seen, testing::Each(1)) << size << " samples, epoch " << epoch;
    }
  }
}

TEST(Loader, TheSeedAloneDecidesWhatIsLoaded) {
  const Samples alone = first_samples(600, 50, {.batch_size = 3, .workers = 0, .seed = 1});
  EXPECT_EQ(alone, first_samples(600, 50, {.batch_size = 3, .workers = 1, .seed = 1}));
  EXPECT_EQ(alone, first_samples(600, 50, {.batch_size = 4, .workers = 5, .prefetch_factor = 3, .seed = 1}));
  EXPECT_NE(alone, first_samples(600, 50, {.batch_size = 3, .workers = 0, .seed = 2}));
}

TEST(Loader, ASampleIsTransformedAfreshInEachEpoch) {
  const Samples samples = first_samples(20, 1, {.batch_size = 4});
  EXPECT_EQ(std::set(samples.begin(), samples.end()).size(), 20);
}

TEST(Loader, SequentialAccessKeepsTheStoredOrderAndBatchesKnowTheirEpoch) {
  const NumberedDataset dataset(4, {.shuffle = false});
  Loader loader(dataset, {.batch_size = 3, .workers = 2});
  std::vector<std::int64_t> labels;
  std::vector<std::uint64_t> epochs;
  for (int number = 0; number < 4; ++number) {
    const Batch batch = loader.next();
    std::ranges::copy(values_of<std::int64_t>(batch.targets), std::back_inserter(labels));
    epochs.push_back(batch.epoch);
  }
  EXPECT_THAT(labels, ElementsAre(0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3));
  EXPECT_THAT(epochs, ElementsAre(0, 0, 1, 2));
}

TEST(Loader, PrefetchesToItsDepthWithoutTouchingHeldBatches) {
  const NumberedDataset dataset(100);
  Loader loader(dataset, {.batch_size = 5, .workers = 3, .prefetch_factor = 2, .batches_held = 2});
  const int depth = loader.prefetch_depth();
  std::set<std::byte*> buffers;
  Batch previous = loader.next();
  for (int delivered = 2; delivered < 40; ++delivered) {
    const Samples before = samples_of(previous);
    const Batch current = loader.next();
    while (loader.batches_ready() < depth) std::this_thread::yield();
    ASSERT_EQ(dataset.reads, (delivered + depth) * 5);
    ASSERT_EQ(samples_of(previous), before);
    buffers.insert(current.inputs.data());
    previous = current;
  }
  EXPECT_EQ(buffers.size(), depth + 2);
}

TEST(Loader, TheRingGrowsWithTheThreadsOnlyForSmallBatches) {
  const NumberedDataset dataset(1);
  const auto depth = [&](int batch_size, int workers) {
    return Loader(dataset, {.batch_size = batch_size, .workers = workers, .prefetch_factor = 3})
        .prefetch_depth();
  };
  EXPECT_EQ(depth(256, 0), 0);
  EXPECT_EQ(depth(256, 1), 3);
  EXPECT_EQ(depth(256, 16), 3);
  EXPECT_EQ(depth(32, 16), 12);
  EXPECT_EQ(depth(1, 16), 48);
}

TEST(Loader, BatchesLieInTheCallersMemory) {
  const NumberedDataset dataset(9);
  std::vector<std::span<std::byte>> blocks;
  const auto allocate = [&](std::size_t bytes) {
    std::shared_ptr<void> memory = allocate_on_heap(bytes);
    blocks.emplace_back(static_cast<std::byte*>(memory.get()), bytes);
    return memory;
  };
  Loader loader(dataset, {.batch_size = 3, .workers = 2, .allocate = allocate});
  ASSERT_EQ(blocks.size(), 1);
  for (int number = 0; number < 10; ++number) {
    const Batch batch = loader.next();
    for (const std::span<std::byte> part : {batch.inputs, batch.targets}) {
      EXPECT_TRUE(&part.front() >= &blocks[0].front() && &part.back() <= &blocks[0].back());
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(part.data()) % 64, 0);
    }
  }
}

TEST(Loader, ABatchsPhasesAreTheSumOfItsSpans) {
  const NumberedDataset dataset(9);
  std::mutex mutex;
  PhaseSeconds sums{};
  int spans = 0;
  const auto add_span = [&](const PhaseSpan& span) {
    EXPECT_NE(span.thread, getpid());
    const std::lock_guard lock(mutex);
    if (span.batch != 5) return;
    sums[static_cast<std::size_t>(span.phase)] +=
        std::chrono::duration<double>(span.end - span.start).count();
    ++spans;
  };
  Loader loader(dataset, {.batch_size = 40, .workers = 3, .on_span = add_span});
  for (int number = 0; number < 5; ++number) loader.next();
  const Batch batch = loader.next();
  EXPECT_THAT(batch.seconds, testing::Pointwise(testing::DoubleNear(1e-9), sums));
  EXPECT_EQ(spans, 2 * 40);
}

TEST(Loader, SoundSamplesStandInForCorruptOnesWhichCountOnce) {
  const auto three_epochs = [](int workers) {
    NumberedDataset dataset(20);
    dataset.is_corrupt = [](std::uint64_t index) { return index % 5 == 0; };
    Samples samples = samples_of(Loader(dataset, {.batch_size = 60, .workers = workers}).next());
    const CorruptionReport report = dataset.corruption().report();
    EXPECT_EQ(report.count, 4);
    EXPECT_THAT(report.named, testing::Contains(testing::FieldsAre("sample 15", "it is bad")));
    return samples;
  };
  const Samples samples = three_epochs(0);
  EXPECT_EQ(samples, three_epochs(4));
  for (int epoch = 0; epoch < 3; ++epoch) {
    std::set<std::int64_t> seen;
    for (int i = 0; i < 20; ++i) seen.insert(samples[epoch * 20 + i].first);
    EXPECT_THAT(seen, ElementsAre(1, 2, 3, 4, 6, 7, 8, 9, 11, 12, 13, 14, 16, 17, 18, 19));
  }
}

TEST(Loader, FatalCorruptionNamesTheEarliestSampleOnceItsBatchIsDue) {
  NumberedDataset dataset(100, {.shuffle = false, .corruption_is_fatal = true});
  dataset.is_corrupt = [](std::uint64_t index) { return index >= 13; };
  Loader loader(dataset, {.batch_size = 10, .workers = 4});
  loader.next();
  EXPECT_THAT(error_of([&] { loader.next(); }), HasSubstr("cannot load sample 13: it is bad"));
}

TEST(Loader, GivesUpWhenNothingIsSound) {
  for (const auto& [samples, message] :
       {std::pair(3, "every sample is corrupt"), {5000, "too many samples"}}) {
    NumberedDataset dataset(samples);
    dataset.is_corrupt = [](std::uint64_t) { return true; };
    EXPECT_THAT(error_of([&] { Loader(dataset, {.workers = 1}).next(); }), HasSubstr(message));
    EXPECT_LE(dataset.corruption().report().named.size(), CorruptionLog::kNamedItems);
  }
}

TEST(EpochOrder, AnySampleIsAsLikelyToComeFirst) {
  const EpochOrder order(10, 1);
  std::vector<double> firsts(10);
  for (int epoch = 0; epoch < 10000; ++epoch) ++firsts.at(order.sample_at(epoch * 10));
  EXPECT_THAT(firsts, testing::Each(testing::DoubleNear(1000, 150)));
}

}  // namespace
}  // namespace trawl::worker::data
