// What the built-in worker accepts. The controller checks a sweep against this before it queues anything;
// the worker reads its limits and defaults from here. Header-only, so that the worker builds alone.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace trawl::builtin {

inline constexpr std::array<std::string_view, 3> kModels = {"mlp", "resnet18", "resnet50"};
inline constexpr std::array<std::string_view, 3> kDatasetKinds = {"image_folder", "idx", "synthetic"};
// The first is the default.
inline constexpr std::array<std::string_view, 4> kPrecisions = {"fp32", "tf32", "bf16", "fp16"};

struct IntegerParameter {
  std::string_view name;
  std::int64_t least;
  std::int64_t most;
  std::int64_t standard;
};

inline constexpr IntegerParameter kBatchSize{"batch_size", 1, 1 << 20, 64};
// With 0 the training thread loads its own batches, as in PyTorch.
inline constexpr IntegerParameter kNumWorkers{"num_workers", 0, 1024, 2};
inline constexpr IntegerParameter kPrefetchFactor{"prefetch_factor", 1, 1024, 2};
// When it is not given, an idx data set keeps its own size.
inline constexpr IntegerParameter kImageSize{"image_size", 8, 4096, 224};

inline constexpr std::array kIntegerParameters = {kBatchSize, kNumWorkers, kPrefetchFactor, kImageSize};

}  // namespace trawl::builtin
