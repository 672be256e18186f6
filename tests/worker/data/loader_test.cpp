#include "worker/data/loader.h"

#include <set>

#include "tests/worker/support.h"

namespace trawl::worker {
namespace {

// A sample's label is its index, and its one value is a random draw.
class NumberedDataset : public Dataset {
 public:
  explicit NumberedDataset(int samples) : samples_(samples) {}

  DatasetInfo info() const override { return {static_cast<std::uint64_t>(samples_), samples_, {1, 1, 1}}; }
  std::unique_ptr<SampleReader> reader() const override { return std::make_unique<Reader>(reads); }

  mutable std::atomic<int> reads = 0;

 private:
  struct Reader : SampleReader {
    explicit Reader(std::atomic<int>& reads) : reads(reads) {}
    int read(std::uint64_t index, Random& random, float* output) override {
      *output = static_cast<float>(random.uniform(0, 1));
      ++reads;
      return static_cast<int>(index);
    }
    std::atomic<int>& reads;
  };

  int samples_;
};

using Samples = std::vector<std::pair<std::int64_t, float>>;

Samples samples_of(const Batch& batch) {
  Samples samples;
  for (std::size_t i = 0; i < batch.labels.size(); ++i)
    samples.emplace_back(batch.labels[i], batch.inputs[i]);
  return samples;
}

Samples first_samples(std::size_t count, int dataset_size, const LoaderOptions& options) {
  const NumberedDataset dataset(dataset_size);
  Loader loader(dataset, options);
  Samples samples;
  while (samples.size() < count) std::ranges::copy(samples_of(loader.next()), std::back_inserter(samples));
  return samples;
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

TEST(Loader, PrefetchesToItsLimitWithoutTouchingHeldBatches) {
  const NumberedDataset dataset(100);
  Loader loader(dataset, {.batch_size = 5, .workers = 3, .prefetch_factor = 2, .batches_held = 2});
  std::set<float*> buffers;
  Batch previous = loader.next();
  for (int delivered = 2; delivered < 40; ++delivered) {
    const Samples before = samples_of(previous);
    const Batch current = loader.next();
    const int limit = (delivered + 3 * 2) * 5;
    while (dataset.reads < limit) std::this_thread::yield();
    ASSERT_EQ(dataset.reads, limit);
    ASSERT_EQ(samples_of(previous), before);
    buffers.insert(current.inputs.data());
    previous = current;
  }
  EXPECT_EQ(buffers.size(), 3 * 2 + 2);
}

TEST(EpochOrder, AnySampleIsAsLikelyToComeFirst) {
  const EpochOrder order(10, 1);
  std::vector<double> firsts(10);
  for (int epoch = 0; epoch < 10000; ++epoch) ++firsts.at(order.sample_at(epoch * 10));
  EXPECT_THAT(firsts, testing::Each(testing::DoubleNear(1000, 150)));
}

}  // namespace
}  // namespace trawl::worker
