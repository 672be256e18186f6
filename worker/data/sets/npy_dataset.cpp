#include "worker/data/sets/npy_dataset.h"

#include <strings.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>

#include "worker/data/loading/file_listing.h"
#include "worker/data/sets/sequence_view.h"

namespace trawl::worker::data {
namespace {

std::string find_array(const std::string& folder, const char* name, const char* short_name) {
  for (const std::string& file : list_folder(folder).files) {
    const char* base = &file[file.rfind('/') + 1];
    if (strcasecmp(base, name) == 0 || strcasecmp(base, short_name) == 0) return file;
  }
  throw std::runtime_error("cannot find " + std::string(name) + " or " + short_name + " in " + folder +
                           "; an npy data set is a folder with inputs.npy and targets.npy, or one .npy file");
}

NpyAxis axis_or_one(const NpyFile& file, std::size_t axis) {
  return axis < file.axes().size() ? file.axes()[axis] : NpyAxis{};
}

void require_rank(const NpyFile& file, std::size_t least, std::size_t most, const char* shapes) {
  if (file.axes().size() >= least && file.axes().size() <= most) return;
  throw CorruptData("its shape is " + file.shape() + ", and must be " + shapes);
}

void require_steps(const NpyFile& file, std::int64_t held, std::int64_t needed) {
  if (held >= needed) return;
  throw CorruptData("its shape " + file.shape() + " gives " + std::to_string(held) +
                    " steps, and a sample needs " + std::to_string(needed) + "; lower sequence_length");
}

// Floats hold every class number exactly.
int count_classes(const SequenceView& labels) {
  float highest = 0;
  for (std::int64_t row = 0; row < labels.samples.length; ++row) {
    float label = 0;
    labels.read(row, &label);
    if (label < 0 || label >= builtin::kMostClasses) {
      throw CorruptData("row " + std::to_string(row) + " is not a class number from 0 to " +
                        std::to_string(builtin::kMostClasses - 1) +
                        "; renumber the classes, or save floats for regression");
    }
    highest = std::max(highest, label);
  }
  return static_cast<int>(highest) + 1;
}

std::span<float> read_finite(const SequenceView& view, std::uint64_t sample, std::byte* output) {
  const std::span values(reinterpret_cast<float*>(output), view.steps.length * view.features.length);
  view.read(sample, values.data());
  // Counting vectorises, where stopping at the first would not.
  if (std::ranges::count_if(values, [](float value) { return !std::isfinite(value); }) > 0) {
    throw CorruptData("it holds NaN, infinity or a value too large for float32");
  }
  return values;
}

class NpyDataset : public Dataset {
 public:
  NpyDataset(const std::string& path, const DataSettings& settings) : Dataset(settings), path_(path) {
    int classes = 0;
    if (std::filesystem::is_directory(path)) {
      const std::string inputs = find_array(path, "inputs.npy", "x.npy");
      const std::string targets = find_array(path, "targets.npy", "y.npy");
      naming_file(inputs, [&] { open_inputs(inputs); });
      classes = naming_file(targets, [&] { return open_targets(targets); });
    } else {
      naming_file(path, [&] { open_series(path); });
    }
    info_ = describe_sequences(inputs_.steps.length, inputs_.features.length, classes);
    info_.samples = inputs_.samples.length;
    if (classes == 0) info_.target = {ElementType::kFloat32, {targets_.features.length}};
    if (!settings.transforms) return;
    input_standardizer_.emplace(inputs_);
    // The next step is on the scale of the steps before it.
    if (classes == 0) target_standardizer_ = target_file_ ? Standardizer(targets_) : input_standardizer_;
  }

  std::unique_ptr<SampleReader> reader() const override { return std::make_unique<Reader>(*this); }
  std::string name_of(std::uint64_t index) const override { return path_ + ", " + Dataset::name_of(index); }

 private:
  struct Reader : SampleReader {
    explicit Reader(const NpyDataset& arrays) : arrays(arrays) {}

    void read(std::uint64_t index, Random& /*random*/, const SampleSlot& slot, PhaseClock& clock) override {
      clock.enter(Phase::kRead);
      arrays.inputs_.fetch(index);
      arrays.targets_.fetch(index);

      clock.enter(Phase::kDecode);
      const std::span<float> input = read_finite(arrays.inputs_, index, slot.input);
      const std::span<float> target = read_finite(arrays.targets_, index, slot.target);
      if (arrays.info_.classes > 0) slot.set_class(static_cast<std::int64_t>(target.front()));
      if (!arrays.input_standardizer_) return;

      clock.enter(Phase::kTransform);
      arrays.input_standardizer_->apply(input);
      if (arrays.target_standardizer_) arrays.target_standardizer_->apply(target);
    }

    const NpyDataset& arrays;
  };

  // A shorter sequence length keeps the last steps.
  void open_inputs(const std::string& path) {
    const NpyFile& file = input_file_.emplace(path, settings().shuffle);
    require_rank(file, 2, 3, "(samples, steps) or (samples, steps, features)");
    const SequenceView all{file.values(), file.converter(), file.axes()[0], file.axes()[1],
                           axis_or_one(file, 2)};
    const std::int64_t length = settings().sequence_length ? *settings().sequence_length : all.steps.length;
    require_steps(file, all.steps.length, length);
    inputs_ = all.with_steps(all.steps.length - length, length);
  }

  // Returns the number of classes.
  int open_targets(const std::string& path) {
    const NpyFile& file = target_file_.emplace(path, false);
    require_rank(file, 1, 2, "(samples,) or (samples, values)");
    targets_ = {file.values(), file.converter(), file.axes()[0], {}, axis_or_one(file, 1)};
    if (targets_.samples.length != inputs_.samples.length) {
      throw CorruptData("it has " + std::to_string(targets_.samples.length) + " targets for " +
                        std::to_string(inputs_.samples.length) +
                        " inputs; both files must come from one data set");
    }
    return file.holds_integers() && targets_.features.length == 1 ? count_classes(targets_) : 0;
  }

  void open_series(const std::string& path) {
    const NpyFile& file = input_file_.emplace(path, settings().shuffle);
    require_rank(file, 1, 3, "(steps,), (steps, features) or (samples, steps, features)");
    const bool is_one_series = file.axes().size() < 3;
    const NpyAxis time = file.axes()[is_one_series ? 0 : 1];
    std::int64_t length =
        is_one_series ? builtin::kSequenceLength.standard : std::max<std::int64_t>(1, time.length - 1);
    if (settings().sequence_length) length = *settings().sequence_length;
    require_steps(file, time.length, length + 1);
    // One series gives a window at every step.
    const SequenceView all =
        is_one_series ? SequenceView{file.values(),
                                     file.converter(),
                                     {time.length - length, time.stride},
                                     {length + 1, time.stride},
                                     axis_or_one(file, 1)}
                      : SequenceView{file.values(), file.converter(), file.axes()[0], time, file.axes()[2]};
    inputs_ = all.with_steps(all.steps.length - 1 - length, length);
    targets_ = all.with_steps(all.steps.length - 1, 1);
  }

  std::string path_;
  std::optional<NpyFile> input_file_;
  std::optional<NpyFile> target_file_;
  SequenceView inputs_;
  SequenceView targets_;
  std::optional<Standardizer> input_standardizer_;
  std::optional<Standardizer> target_standardizer_;
};

}  // namespace

std::unique_ptr<Dataset> open_npy_dataset(const std::string& path, const DataSettings& settings) {
  return std::make_unique<NpyDataset>(path, settings);
}

}  // namespace trawl::worker::data
