// What the loader needs from a kind of data set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "worker/data/random.h"

namespace trawl::worker {

struct SampleShape {
  int channels = 0;
  int height = 0;
  int width = 0;

  std::size_t floats() const { return static_cast<std::size_t>(channels) * height * width; }
};

struct DatasetInfo {
  std::uint64_t samples = 0;
  int classes = 0;
  SampleShape shape;
};

// One thread's access to a data set, with that thread's scratch memory.
class SampleReader {
 public:
  virtual ~SampleReader() = default;

  // Writes the sample to `output`, plane by plane, and returns its class.
  virtual int read(std::uint64_t index, Random& random, float* output) = 0;
};

// Never empty. It must outlive its readers.
class Dataset {
 public:
  virtual ~Dataset() = default;

  virtual DatasetInfo info() const = 0;
  virtual std::unique_ptr<SampleReader> reader() const = 0;
};

}  // namespace trawl::worker
