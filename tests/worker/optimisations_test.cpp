#include "worker/train/optimisations.h"

#include <map>

#include "tests/worker/support.h"

namespace trawl::worker {
namespace {

using testing::StartsWith;

Capabilities node_with(std::optional<GpuDescription> gpu) {
  return {"2.10.0", std::move(gpu), true, true, true, true, true, true, true};
}

const Capabilities kCpuNode = node_with(std::nullopt);
const Capabilities kA100Node = node_with(GpuDescription{"A100", 8});

Settings asking_for(const std::string& name, const std::string& model = "vit") {
  Settings settings{.model = {model}, .data_kind = builtin::kImageFolderData};
  if (!name.empty()) settings.switches[name] = true;
  return settings;
}

Optimisations chosen(const Settings& settings, const Capabilities& can) {
  return choose_optimisations(settings, resolve_architecture(settings.model), can);
}

std::string refusal_of(const Settings& settings, const Capabilities& can) {
  return error_of([&] { chosen(settings, can); });
}

Capabilities having(std::vector<std::string_view> backends, Capabilities node) {
  node.backends = std::move(backends);
  return node;
}

Settings on_two_ranks(const std::string& switched_on = "") {
  Settings settings = asking_for(switched_on);
  settings.placement.ranks = 2;
  return settings;
}

TEST(Backend, SuitsTheDeviceAndIsUsedOnlyWhereRanksExchangeSomething) {
  const std::vector<std::string_view> all = {"gloo", "mpi", "nccl"};
  Settings settings = on_two_ranks();
  EXPECT_EQ(chosen(settings, having(all, kA100Node)).backend, "nccl");
  EXPECT_EQ(chosen(settings, having(all, kCpuNode)).backend, "gloo");
  EXPECT_EQ(chosen(settings, having({"mpi"}, kCpuNode)).backend, "mpi");
  EXPECT_EQ(chosen(asking_for(""), having(all, kA100Node)).backend, "");
  for (const Mode mode : {Mode::kNoop, Mode::kInfer}) {
    settings.mode = mode;
    EXPECT_EQ(chosen(settings, kCpuNode).backend, "");
  }
}

TEST(Backend, WhatIsMissingIsNamed) {
  Settings settings = on_two_ranks();
  EXPECT_THAT(refusal_of(settings, kCpuNode),
              AllOf(HasSubstr("torch.distributed"), HasSubstr("TRAWL_MPI=ON")));
  EXPECT_THAT(refusal_of(settings, having({"gloo"}, kA100Node)), HasSubstr("nccl.h"));
  EXPECT_THAT(refusal_of(on_two_ranks("cuda_graphs"), having({"nccl"}, kA100Node)),
              StartsWith("cuda_graphs needs a single rank"));
  settings.reduction_precision = "bf16";
  EXPECT_THAT(refusal_of(settings, having({"gloo"}, kCpuNode)), HasSubstr("a newer LibTorch"));
  settings.backend = "nccl";
  EXPECT_EQ(refusal_of(settings, having({"nccl"}, kCpuNode)), "backend nccl needs a GPU");
}

TEST(Optimisations, EachOneIsUsedWhenAskedForAndNotWhenTurnedOff) {
  const std::map<std::string, bool Optimisations::*> fields = {
      {"channels_last", &Optimisations::channels_last},
      {"cudnn_benchmark", &Optimisations::cudnn_benchmark},
      {"fused_optimizer", &Optimisations::fused_optimizer},
      {"fused_attention", &Optimisations::fused_attention},
      {"pin_memory", &Optimisations::pin_memory},
      {"uint8_transfer", &Optimisations::uint8_transfer},
      {"cuda_graphs", &Optimisations::cuda_graphs},
      {"nvjpeg", &Optimisations::nvjpeg}};
  for (const auto& parameter : builtin::kBooleanParameters) {
    const std::string name(parameter.name);
    Settings settings = asking_for(name);
    EXPECT_TRUE(chosen(settings, kA100Node).*fields.at(name)) << name;
    EXPECT_EQ(chosen(asking_for(""), kA100Node).*fields.at(name), parameter.standard) << name;
    settings.switches[name] = false;
    EXPECT_FALSE(chosen(settings, kA100Node).*fields.at(name)) << name;
  }
}

TEST(Optimisations, ThoseOfAGpuAreRefusedOnACpu) {
  for (const std::string name : {"cudnn_benchmark", "pin_memory", "cuda_graphs", "nvjpeg"}) {
    EXPECT_EQ(refusal_of(asking_for(name), kCpuNode), name + " needs a GPU");
  }
}

TEST(Optimisations, WhatTheBuildLacksIsRefusedOnlyWhenAskedFor) {
  const Capabilities old{.libtorch = "1.13.0", .gpu = kA100Node.gpu};
  EXPECT_FALSE(chosen(asking_for(""), old).fused_optimizer);
  EXPECT_FALSE(chosen(asking_for(""), old).fused_attention);
  for (const std::string name :
       {"fused_optimizer", "fused_attention", "cudnn_benchmark", "cuda_graphs", "nvjpeg"}) {
    EXPECT_THAT(refusal_of(asking_for(name), old), StartsWith(name + " needs "));
  }
  Settings profiled = asking_for("");
  profiled.profile.emplace();
  EXPECT_EQ(refusal_of(profiled, old), "profile needs a newer LibTorch than 1.13.0");
}

TEST(Optimisations, WhatCouldChangeNothingInThisModelOrDataIsRefused) {
  EXPECT_THAT(refusal_of(asking_for("fused_attention", "resnet50"), kA100Node), HasSubstr("gpt or vit"));
  EXPECT_THAT(refusal_of(asking_for("cudnn_benchmark", "mlp"), kA100Node), HasSubstr("convolutions"));
  for (const std::string name : {"channels_last", "uint8_transfer", "nvjpeg"}) {
    Settings settings = asking_for(name, "tcn");
    settings.data_kind = builtin::kTextData;
    EXPECT_THAT(refusal_of(settings, kA100Node), StartsWith(name + " needs "));
  }
}

TEST(Optimisations, AGraphCannotHoldAnOptimizerThatDecidesOnTheHost) {
  Settings settings = asking_for("cuda_graphs");
  settings.switches["fused_optimizer"] = false;
  EXPECT_TRUE(chosen(settings, kA100Node).cuda_graphs);
  settings.optimizer = "adamw";
  EXPECT_THAT(refusal_of(settings, kA100Node), StartsWith("cuda_graphs needs fused_optimizer"));
}

TEST(Optimisations, ACardBeforeAmpereHasNoBf16) {
  Settings settings = asking_for("");
  settings.precision = "bf16";
  EXPECT_THAT(refusal_of(settings, node_with(GpuDescription{"V100", 7})), HasSubstr("which V100 lacks"));
}

TEST(Optimisations, AStageThatOnlyLoadsCanRunOnACpuWithTheGpuStagesParameters) {
  Settings settings = asking_for("cuda_graphs");
  settings.precision = "tf32";
  settings.mode = Mode::kNoop;
  EXPECT_FALSE(chosen(settings, kCpuNode).cuda_graphs);
}

TEST(Architecture, SizesThatTheModelLacksOrCannotHaveAreRefused) {
  const auto refusal = [](const ModelRequest& request) {
    return error_of([&] {
      check_fit(resolve_architecture(request), data::describe_images(1, {28, 28}, 10, {}));
    });
  };
  EXPECT_THAT(refusal({.name = "mlp", .heads = 4}), StartsWith("heads cannot be set"));
  EXPECT_THAT(refusal({.name = "/models/own.pt", .layers = 4}), StartsWith("layers cannot be set"));
  EXPECT_THAT(refusal({.name = "vit", .heads = 7}), StartsWith("width (768) must be a multiple"));
  EXPECT_THAT(refusal({.name = "vit"}), StartsWith("patch_size (16) must divide"));
}

}  // namespace
}  // namespace trawl::worker
