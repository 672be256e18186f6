#include "worker/data/sets/synthetic.h"

#include <cstring>
#include <numbers>
#include <vector>

namespace trawl::worker::data {
namespace {

constexpr std::uint64_t kNoiseSamples = 1 << 16;

template <typename Element, typename Draw>
std::vector<std::byte> noise_of(std::size_t elements, const Draw& draw) {
  std::vector<std::byte> bytes(elements * sizeof(Element));
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Element)) {
    const auto value = static_cast<Element>(draw());
    std::memcpy(&bytes[at], &value, sizeof(value));
  }
  return bytes;
}

// Sample i is the window of one strip of noise that starts at element i.
class NoiseStrip {
 public:
  NoiseStrip(const ArraySpec& spec, int classes, std::uint64_t seed)
      : sample_bytes_(spec.bytes()), element_bytes_(ArraySpec{spec.type}.bytes()) {
    Random random(seed);
    const std::size_t elements = spec.elements() + kNoiseSamples;
    if (spec.type == ElementType::kUint8) {
      bytes_ = noise_of<std::uint8_t>(elements, [&] { return random.below(256); });
    } else if (spec.type == ElementType::kInt64) {
      bytes_ = noise_of<std::int64_t>(elements, [&] { return random.below(classes); });
    } else {
      // A variance of one, like normalised data.
      bytes_ = noise_of<float>(elements, [&] { return random.uniform(-1, 1) * std::numbers::sqrt3; });
    }
  }

  void copy(std::uint64_t index, std::byte* output) const {
    std::memcpy(output, &bytes_[index * element_bytes_], sample_bytes_);
  }

 private:
  std::size_t sample_bytes_;
  std::size_t element_bytes_;
  std::vector<std::byte> bytes_;
};

class NoiseDataset : public Dataset {
 public:
  NoiseDataset(const DatasetInfo& like, const DataSettings& settings)
      : Dataset(settings),
        inputs_(like.input, like.classes, 0),
        // For tokens, the same strip again.
        targets_(like.target, like.classes, like.kind == SampleKind::kTokens ? 0 : 1) {
    info_ = like;
    info_.samples = kNoiseSamples;
    info_.has_epochs = false;
    info_.format.encoded = false;
  }

  std::unique_ptr<SampleReader> reader() const override { return std::make_unique<Reader>(*this); }

 private:
  struct Reader : SampleReader {
    explicit Reader(const NoiseDataset& noise) : noise(noise) {}

    void read(std::uint64_t index, Random& /*random*/, const SampleSlot& slot, PhaseClock& clock) override {
      clock.enter(Phase::kCollate);
      noise.inputs_.copy(index, slot.input);
      noise.targets_.copy(noise.info_.kind == SampleKind::kTokens ? index + 1 : index, slot.target);
    }

    const NoiseDataset& noise;
  };

  NoiseStrip inputs_;
  NoiseStrip targets_;
};

}  // namespace

std::unique_ptr<Dataset> make_synthetic_dataset(const DatasetInfo& like) {
  return std::make_unique<NoiseDataset>(like, DataSettings{});
}

std::unique_ptr<Dataset> make_synthetic_dataset(SampleKind kind, const DataSettings& settings) {
  const int classes = settings.synthetic_classes.value_or(
      kind == SampleKind::kTokens ? kByteVocabulary : builtin::kSyntheticClasses.standard);
  const int size = settings.image_size.value_or(builtin::kImageSize.standard);
  const int length = settings.sequence_length.value_or(builtin::kSequenceLength.standard);
  const int features = settings.synthetic_features.value_or(builtin::kSyntheticFeatures.standard);
  return std::make_unique<NoiseDataset>(
      kind == SampleKind::kImage    ? describe_images(3, {size, size}, classes, settings.format)
      : kind == SampleKind::kTokens ? describe_tokens(length, classes)
                                    : describe_sequences(length, features, classes),
      settings);
}

}  // namespace trawl::worker::data
