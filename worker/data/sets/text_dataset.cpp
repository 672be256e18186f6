#include "worker/data/sets/text_dataset.h"

#include <algorithm>

#include "worker/data/sets/text_corpus.h"

namespace trawl::worker::data {
namespace {

class TextDataset : public Dataset {
 public:
  TextDataset(const std::string& path, const DataSettings& settings)
      : Dataset(settings),
        text_(read_text_corpus(path, corruption())),
        length_(settings.sequence_length.value_or(builtin::kSequenceLength.standard)) {
    if (text_.empty()) throw std::runtime_error(path + " has no usable text" + corruption().first_cause());
    info_ = describe_tokens(length_, kByteVocabulary);
    info_.samples = (text_.size() - 1) / length_;
    if (info_.samples == 0) {
      throw std::runtime_error(path + " has " + std::to_string(text_.size()) +
                               " bytes of text, and one sample needs " + std::to_string(length_ + 1) +
                               corruption().first_cause() + "; add text or lower sequence_length");
    }
  }

  std::unique_ptr<SampleReader> reader() const override { return std::make_unique<Reader>(*this); }

 private:
  struct Reader : SampleReader {
    explicit Reader(const TextDataset& corpus) : corpus(corpus) {}

    void read(std::uint64_t index, Random& /*random*/, const SampleSlot& slot, PhaseClock& clock) override {
      clock.enter(Phase::kCollate);
      const auto* tokens = reinterpret_cast<const std::uint8_t*>(&corpus.text_[index * corpus.length_]);
      std::copy_n(tokens, corpus.length_, reinterpret_cast<std::int64_t*>(slot.input));
      std::copy_n(tokens + 1, corpus.length_, reinterpret_cast<std::int64_t*>(slot.target));
    }

    const TextDataset& corpus;
  };

  std::string text_;
  int length_;
};

}  // namespace

std::unique_ptr<Dataset> open_text_dataset(const std::string& path, const DataSettings& settings) {
  return std::make_unique<TextDataset>(path, settings);
}

}  // namespace trawl::worker::data
