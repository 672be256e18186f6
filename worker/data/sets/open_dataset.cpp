#include "worker/data/sets/open_dataset.h"

#include <filesystem>

#include "common/json.h"
#include "worker/base/checked_values.h"
#include "worker/data/sets/idx_dataset.h"
#include "worker/data/sets/image_files.h"
#include "worker/data/sets/image_folder.h"
#include "worker/data/sets/image_shards.h"
#include "worker/data/sets/npy_dataset.h"
#include "worker/data/sets/packed_dataset.h"
#include "worker/data/sets/synthetic.h"
#include "worker/data/sets/text_dataset.h"

namespace trawl::worker::data {
namespace {

using builtin::DataKind;
using builtin::PathKind;

std::string read_path(const Json& dataset, const DataKind& kind) {
  const Json value = dataset.value("path", Json());
  const std::string what = "the " + std::string(kind.name) + " data set";
  if (kind.path == PathKind::kNone) {
    if (!value.is_null()) throw std::runtime_error(what + " takes no path; remove dataset.path");
    return "";
  }
  const std::string wanted = kind.path == PathKind::kFolder ? "folder"
                             : kind.path == PathKind::kFile ? "file"
                                                            : "file or folder";
  if (!value.is_string()) throw std::runtime_error("dataset.path must name the " + wanted + " of " + what);
  std::string path = value;
  std::error_code error;
  const bool is_folder = std::filesystem::is_directory(path, error);
  if (error) {
    const bool is_pattern = path.find_first_of("{*") != std::string::npos;
    throw std::runtime_error("cannot open " + path + ": " + error.message() +
                             "; dataset.path must name the " + wanted + " of " + what +
                             (is_pattern ? ", not a pattern" : ""));
  }
  if (kind.path == (is_folder ? PathKind::kFile : PathKind::kFolder)) {
    throw std::runtime_error(path + " is not a " + wanted + "; dataset.path must name the " + wanted +
                             " of " + what);
  }
  return path;
}

class DataParameters {
 public:
  DataParameters(const Json& values, const DataKind& kind) : values_(values), kind_(kind) {}

  std::optional<int> get(const builtin::IntegerParameter& parameter) const {
    const Json* value = find(parameter.name);
    if (value == nullptr) return std::nullopt;
    return static_cast<int>(whole_number(parameter, *value));
  }

  std::string get(const builtin::ChoiceParameter& parameter) const {
    const Json* value = find(parameter.name);
    return value == nullptr ? std::string(parameter.choices.front())
                            : one_of(parameter.choices, parameter.name, *value);
  }

  bool get(const builtin::BooleanParameter& parameter) const {
    const Json* value = find(parameter.name);
    return value == nullptr ? parameter.standard : true_or_false(parameter.name, *value);
  }

 private:
  const Json* find(std::string_view name) const {
    const auto found = values_.find(std::string(name));
    if (found == values_.end()) return nullptr;
    if (builtin::takes_parameter(kind_, name)) return &*found;
    throw std::runtime_error(std::string(name) + " does not apply to a data set of kind " +
                             std::string(kind_.name) + "; remove it");
  }

  const Json& values_;
  const DataKind& kind_;
};

}  // namespace

std::unique_ptr<Dataset> open_dataset(const Json& dataset, const Json& parameters,
                                      const ImageFormat& format) {
  const DataKind& kind = kind_of_dataset(dataset);
  const DataParameters given(parameters, kind);
  const DataSettings settings{.image_size = given.get(builtin::kImageSize),
                              .sequence_length = given.get(builtin::kSequenceLength),
                              .synthetic_classes = given.get(builtin::kSyntheticClasses),
                              .synthetic_features = given.get(builtin::kSyntheticFeatures),
                              .shuffle = given.get(builtin::kAccess) == "random",
                              .transforms = given.get(builtin::kTransforms),
                              .corruption_is_fatal = given.get(builtin::kOnCorrupt) == "fail",
                              .format = format};
  const std::string path = read_path(dataset, kind);

  if (kind.name == builtin::kImageFolderData.name) return open_image_files(open_image_folder, path, settings);
  if (kind.name == builtin::kWebDatasetData.name) return open_image_files(open_image_shards, path, settings);
  if (format.encoded) {
    throw std::runtime_error("nvjpeg needs JPEG files, which a data set of kind " + std::string(kind.name) +
                             " does not have; turn it off, or use an image_folder or a webdataset");
  }
  if (kind.name == builtin::kPackedData.name) return open_packed_dataset(path, settings);
  if (kind.name == builtin::kIdxData.name) return open_idx_dataset(path, settings);
  if (kind.name == builtin::kTextData.name) return open_text_dataset(path, settings);
  if (kind.name == builtin::kNpyData.name) return open_npy_dataset(path, settings);
  return make_synthetic_dataset(kind.sample, settings);
}

}  // namespace trawl::worker::data
