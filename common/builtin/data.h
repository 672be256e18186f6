// The data sets that the built-in worker reads, and their parameters. Header-only, like builtin_workload.h.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "common/builtin/workload.h"

namespace trawl::builtin {

enum class SampleKind { kImage, kTokens, kSequence };

// What `dataset.path` names.
enum class PathKind { kNone, kFolder, kFile, kFileOrFolder };

struct DataKind {
  std::string_view name;
  SampleKind sample;
  PathKind path;
};

inline constexpr DataKind kImageFolderData{"image_folder", SampleKind::kImage, PathKind::kFolder};
inline constexpr DataKind kWebDatasetData{"webdataset", SampleKind::kImage, PathKind::kFileOrFolder};
inline constexpr DataKind kPackedData{"packed", SampleKind::kImage, PathKind::kFile};
inline constexpr DataKind kIdxData{"idx", SampleKind::kImage, PathKind::kFolder};
inline constexpr DataKind kTextData{"text", SampleKind::kTokens, PathKind::kFileOrFolder};
inline constexpr DataKind kNpyData{"npy", SampleKind::kSequence, PathKind::kFileOrFolder};

inline constexpr std::array kDataKinds = {
    kImageFolderData,
    kWebDatasetData,
    kPackedData,
    kIdxData,
    kTextData,
    kNpyData,
    DataKind{"synthetic", SampleKind::kImage, PathKind::kNone},
    DataKind{"synthetic_text", SampleKind::kTokens, PathKind::kNone},
    DataKind{"synthetic_sequences", SampleKind::kSequence, PathKind::kNone}};

// Null for an unknown name.
constexpr const DataKind* find_data_kind(std::string_view name) {
  for (const DataKind& kind : kDataKinds) {
    if (kind.name == name) return &kind;
  }
  return nullptr;
}

inline constexpr std::array<std::string_view, 2> kAccessOrders = {"random", "sequential"};
inline constexpr ChoiceParameter kAccess{"access", kAccessOrders};
inline constexpr std::array<std::string_view, 2> kCorruptionPolicies = {"skip", "fail"};
inline constexpr ChoiceParameter kOnCorrupt{"on_corrupt", kCorruptionPolicies};
inline constexpr BooleanParameter kTransforms{"transforms", true};
inline constexpr int kMostClasses = 1 << 24;
// Real data sets have their own. Synthetic text has 256 classes, like bytes, unless it is given another
// number.
inline constexpr IntegerParameter kSyntheticClasses{"classes", 2, kMostClasses, 1000};
inline constexpr IntegerParameter kSyntheticFeatures{"features", 1, 1 << 16, 16};

// The data sets also read kImageSize and kSequenceLength.
inline constexpr std::array kDataIntegerParameters = {kSyntheticClasses, kSyntheticFeatures};
inline constexpr std::array kDataChoiceParameters = {kAccess, kOnCorrupt};
inline constexpr std::array kDataBooleanParameters = {kTransforms};

// False for a size that this kind of data set has no use for, which is then refused and not ignored.
constexpr bool takes_parameter(const DataKind& kind, std::string_view name) {
  const bool synthetic = kind.path == PathKind::kNone;
  if (name == kImageSize.name) return kind.sample == SampleKind::kImage;
  if (name == kSequenceLength.name) return kind.sample != SampleKind::kImage;
  if (name == kSyntheticClasses.name) return synthetic;
  if (name == kSyntheticFeatures.name) return synthetic && kind.sample == SampleKind::kSequence;
  return true;
}

// Calls `visit` with every parameter of the models, the training and the data sets.
template <typename Visit>
void for_each_parameter(const Visit& visit) {
  std::ranges::for_each(kIntegerParameters, visit);
  std::ranges::for_each(kChoiceParameters, visit);
  std::ranges::for_each(kSizeParameters, visit);
  std::ranges::for_each(kBooleanParameters, visit);
  std::ranges::for_each(kDataIntegerParameters, visit);
  std::ranges::for_each(kDataChoiceParameters, visit);
  std::ranges::for_each(kDataBooleanParameters, visit);
}

}  // namespace trawl::builtin
