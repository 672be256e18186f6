// What the loader needs from a kind of data set.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>

#include "worker/data/loading/corruption.h"
#include "worker/data/loading/phases.h"
#include "worker/data/loading/random.h"
#include "worker/data/loading/sample.h"

namespace trawl::worker::data {

// The parameters of common/builtin/data.h, and the caller's choice of format.
struct DataSettings {
  std::optional<int> image_size;
  std::optional<int> sequence_length;
  std::optional<int> synthetic_classes;
  std::optional<int> synthetic_features;
  bool shuffle = true;
  bool transforms = true;
  bool corruption_is_fatal = false;
  ImageFormat format;
};

// One sample's place in a batch.
struct SampleSlot {
  std::byte* input = nullptr;
  std::byte* target = nullptr;
  // Null unless the format is encoded.
  EncodedImage* encoded = nullptr;

  void set_class(std::int64_t label) const { std::memcpy(target, &label, sizeof(label)); }
};

// One thread's access to a data set, with that thread's scratch memory.
class SampleReader {
 public:
  virtual ~SampleReader() = default;

  // Tells `clock` as each phase starts. After throwing CorruptData it is still usable.
  virtual void read(std::uint64_t index, Random& random, const SampleSlot& slot, PhaseClock& clock) = 0;
};

// Never empty. It must outlive its readers.
class Dataset {
 public:
  explicit Dataset(const DataSettings& settings)
      : settings_(settings), corruption_(settings.corruption_is_fatal) {}
  virtual ~Dataset() = default;

  const DatasetInfo& info() const { return info_; }
  const DataSettings& settings() const { return settings_; }
  // What was found on opening, and by any loader since.
  CorruptionLog& corruption() const { return corruption_; }

  virtual std::unique_ptr<SampleReader> reader() const = 0;
  // Where a person finds the sample.
  virtual std::string name_of(std::uint64_t index) const { return "sample " + std::to_string(index); }

 protected:
  DatasetInfo info_;

 private:
  DataSettings settings_;
  mutable CorruptionLog corruption_;
};

}  // namespace trawl::worker::data
