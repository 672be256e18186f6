#include "worker/train/optimisations.h"

#include <algorithm>
#include <initializer_list>

#include "worker/base/unsupported.h"

namespace trawl::worker {
namespace {

struct Need {
  bool met;
  // Follows "NAME needs".
  std::string what;
};

Need newer_libtorch(bool met, const Capabilities& can) {
  return {met, "a newer LibTorch than " + can.libtorch};
}

void require(std::string_view name, std::initializer_list<Need> needs) {
  for (const Need& need : needs) {
    if (!need.met) throw Unsupported(std::string(name) + " needs " + need.what);
  }
}

bool decide(const Settings& settings, const builtin::BooleanParameter& parameter,
            std::initializer_list<Need> needs) {
  if (const std::optional<bool> asked = settings.asked(parameter)) {
    if (*asked) require(parameter.name, needs);
    return *asked;
  }
  bool on = parameter.standard;
  for (const Need& need : needs) on = on && need.met;
  return on;
}

void check_precision(const std::string& precision, const Capabilities& can) {
  const std::string name = "precision " + precision;
  if (!can.gpu) {
    require(name, {{precision != "tf32", "a GPU; on a CPU use fp32 or bf16"}});
    require(name + " on a CPU", {newer_libtorch(precision != "fp16" || can.cpu_float16, can)});
  } else if (precision == "tf32" || precision == "bf16") {
    // Older cards would quietly run tf32 as fp32, and emulate bf16.
    constexpr int kAmpere = 8;
    require(name, {{can.gpu->generation >= kAmpere,
                    "compute capability 8.0, which " + can.gpu->name + " lacks; use fp32 or fp16"}});
  }
}

// What keeps a backend from being used, if anything does.
std::optional<Need> obstacle_to(std::string_view backend, const Capabilities& can) {
  const bool is_nccl = backend == builtin::kNccl;
  if (is_nccl != can.gpu.has_value())
    return Need{false, is_nccl ? "a GPU" : "a trial on CPUs; GPUs use nccl"};
  if (std::ranges::count(can.backends, backend) > 0) return std::nullopt;
  if (is_nccl)
    return Need{
        false, "CUDA's headers and nccl.h when trawl-worker is built, and a LibTorch with torch.distributed"};
  return Need{false, backend == builtin::kMpi
                         ? "a trawl-worker that is built with TRAWL_MPI=ON"
                         : "a LibTorch that has torch.distributed, and TRAWL_GLOO left on"};
}

// One rank alone goes through a backend only if it names one.
std::string choose_backend(const Settings& settings, const Capabilities& can) {
  const bool measures_it = settings.mode == Mode::kAllreduce;
  if (!settings.trains() && !measures_it) return "";
  if (settings.backend != builtin::kAnyBackend) {
    if (const auto obstacle = obstacle_to(settings.backend, can))
      require("backend " + settings.backend, {*obstacle});
    return settings.backend;
  }
  if (settings.placement.ranks == 1 && !measures_it) return "";
  std::string remedies;
  for (const std::string_view backend :
       can.gpu ? std::vector{builtin::kNccl} : std::vector{builtin::kGloo, builtin::kMpi}) {
    const auto obstacle = obstacle_to(backend, can);
    if (!obstacle) return std::string(backend);
    remedies.append("; ").append(backend).append(" needs ").append(obstacle->what);
  }
  throw std::runtime_error("this trawl-worker has no way for ranks to communicate" + remedies);
}

}  // namespace

Optimisations choose_optimisations(const Settings& settings, const Architecture& model,
                                   const Capabilities& can) {
  const std::string_view kind = settings.data_kind.name;
  const Need gpu{can.gpu.has_value(), "a GPU"};
  const Need images{settings.data_kind.sample == builtin::SampleKind::kImage, "images"};
  const Need convolutions{settings.mode == Mode::kNoop || model.may_convolve(),
                          "a model with convolutions, which " + model.name + " is not"};
  const Need cuda_headers{
      can.cuda_headers,
      "CUDA's headers when trawl-worker is built; load the CUDA toolkit and build it again"};
  if (settings.profile) require("profile", {newer_libtorch(can.kineto, can)});

  Optimisations use;
  use.backend = choose_backend(settings, can);
  if (settings.mode == Mode::kAllreduce) return use;
  use.channels_last = decide(settings, builtin::kChannelsLast, {images, convolutions});
  if (settings.mode != Mode::kSynthetic) {
    use.pin_memory = decide(settings, builtin::kPinMemory, {gpu});
    use.uint8_transfer = decide(settings, builtin::kUint8Transfer, {images});
    use.nvjpeg = decide(settings, builtin::kNvjpeg,
                        {gpu,
                         {kind == builtin::kImageFolderData.name || kind == builtin::kWebDatasetData.name,
                          "JPEG files, in an image_folder or a webdataset"},
                         cuda_headers,
                         {can.nvjpeg, "nvjpeg.h and its library when trawl-worker is built"}});
  }
  if (settings.mode == Mode::kNoop) return use;

  check_precision(settings.precision, can);
  use.cudnn_benchmark =
      decide(settings, builtin::kCudnnBenchmark, {gpu, {can.cudnn, "a LibTorch with cuDNN"}, convolutions});
  use.fused_attention =
      decide(settings, builtin::kFusedAttention,
             {{model.has_attention(), "the model gpt or vit"}, newer_libtorch(can.fused_attention, can)});
  if (model.family == Family::kTorchScript && settings.asked(builtin::kFusedAttention).has_value()) {
    throw Unsupported("fused_attention cannot be turned off in a TorchScript file; remove it");
  }
  if (settings.trains()) {
    use.fused_optimizer =
        decide(settings, builtin::kFusedOptimizer, {newer_libtorch(can.fused_optimizers, can)});
  }
  if (use.backend == builtin::kGloo && settings.reduction_precision == "bf16") {
    require("reduction_precision bf16 with gloo", {newer_libtorch(can.gloo_bfloat16, can)});
  }
  // A replay runs nothing on the host, where the other optimizers count steps and look for overflow.
  const bool host_decides = settings.trains() && !use.fused_optimizer &&
                            (settings.optimizer == "adamw" || settings.precision == "fp16");
  use.cuda_graphs = decide(settings, builtin::kCudaGraphs,
                           {gpu,
                            cuda_headers,
                            {!host_decides, "fused_optimizer, with adamw or with fp16"},
                            {use.backend.empty(), "a single rank with no backend, when it trains"}});
  return use;
}

}  // namespace trawl::worker
