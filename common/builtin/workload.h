// What the built-in worker accepts. The controller checks a sweep against this before it queues anything;
// the worker reads its limits and defaults from here. Header-only, so that the worker builds alone.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace trawl::builtin {

struct IntegerParameter {
  std::string_view name;
  std::int64_t least;
  std::int64_t most;
  std::int64_t standard;
};

struct ChoiceParameter {
  std::string_view name;
  // The first is the default.
  std::span<const std::string_view> choices;
};

// Written with a unit in a sweep, such as 25M. The worker is given bytes.
struct SizeParameter : IntegerParameter {};

struct BooleanParameter {
  std::string_view name;
  bool standard;
};

inline constexpr std::array<std::string_view, 9> kModels = {
    "mlp", "resnet18", "resnet34", "resnet50", "resnet101", "vit", "gpt", "lstm", "tcn"};
// Any other model is the path of a TorchScript file.
inline constexpr std::string_view kTorchScriptExtension = ".pt";

inline constexpr IntegerParameter kBatchSize{"batch_size", 1, 1 << 20, 64};
// With 0 the training thread loads its own batches, as in PyTorch.
inline constexpr IntegerParameter kNumWorkers{"num_workers", 0, 1024, 2};
inline constexpr IntegerParameter kPrefetchFactor{"prefetch_factor", 1, 1024, 2};
// When it is not given, an idx data set keeps its own size.
inline constexpr IntegerParameter kImageSize{"image_size", 8, 4096, 224};
inline constexpr IntegerParameter kSequenceLength{"sequence_length", 1, 1 << 20, 256};
inline constexpr IntegerParameter kGradientAccumulation{"gradient_accumulation", 1, 4096, 1};

// Each model has its own defaults for these.
inline constexpr IntegerParameter kLayers{"layers", 1, 1024, 0};
inline constexpr IntegerParameter kWidth{"width", 1, 1 << 16, 0};
inline constexpr IntegerParameter kHeads{"heads", 1, 1024, 0};
inline constexpr IntegerParameter kPatchSize{"patch_size", 1, 1024, 0};

inline constexpr std::array<std::string_view, 4> kPrecisions = {"fp32", "tf32", "bf16", "fp16"};
inline constexpr ChoiceParameter kPrecision{"precision", kPrecisions};
inline constexpr std::array<std::string_view, 2> kOptimizers = {"sgd", "adamw"};
inline constexpr ChoiceParameter kOptimizer{"optimizer", kOptimizers};

// Optimisations. One that is on by default is used wherever it can be; one that is asked for is used or
// refused.
inline constexpr BooleanParameter kChannelsLast{"channels_last", false};
inline constexpr BooleanParameter kCudnnBenchmark{"cudnn_benchmark", false};
inline constexpr BooleanParameter kFusedOptimizer{"fused_optimizer", true};
inline constexpr BooleanParameter kFusedAttention{"fused_attention", true};
inline constexpr BooleanParameter kPinMemory{"pin_memory", true};
inline constexpr BooleanParameter kUint8Transfer{"uint8_transfer", false};
inline constexpr BooleanParameter kCudaGraphs{"cuda_graphs", false};
inline constexpr BooleanParameter kNvjpeg{"nvjpeg", false};

// Several ranks.
inline constexpr std::string_view kAnyBackend = "auto";
inline constexpr std::string_view kNccl = "nccl";
inline constexpr std::string_view kGloo = "gloo";
inline constexpr std::string_view kMpi = "mpi";
inline constexpr std::array kBackends = {kAnyBackend, kNccl, kGloo, kMpi};
inline constexpr ChoiceParameter kBackend{"backend", kBackends};
inline constexpr std::array<std::string_view, 3> kReductionPrecisions = {"fp32", "bf16", "fp16"};
inline constexpr ChoiceParameter kReductionPrecision{"reduction_precision", kReductionPrecisions};
inline constexpr SizeParameter kBucketSize{{"bucket_size", 1, std::int64_t{64} << 30, 25 << 20}};
inline constexpr SizeParameter kMessageSize{{"message_size", 4, std::int64_t{64} << 30, 64 << 20}};

inline constexpr std::array kIntegerParameters = {
    kBatchSize, kNumWorkers, kPrefetchFactor, kImageSize, kSequenceLength, kGradientAccumulation,
    kLayers,    kWidth,      kHeads,          kPatchSize};
inline constexpr std::array kChoiceParameters = {kPrecision, kOptimizer, kBackend, kReductionPrecision};
inline constexpr std::array kSizeParameters = {kBucketSize, kMessageSize};
inline constexpr std::array kBooleanParameters = {kChannelsLast,   kCudnnBenchmark, kFusedOptimizer,
                                                  kFusedAttention, kPinMemory,      kUint8Transfer,
                                                  kCudaGraphs,     kNvjpeg};

constexpr bool is_size(std::string_view name) {
  return name == kBucketSize.name || name == kMessageSize.name;
}

// How `trawl-worker --version` ends if its LibTorch has no CUDA.
inline constexpr const char* kWithoutGpus = ", for CPUs only";

}  // namespace trawl::builtin
