#include "worker/train/settings.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <span>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "common/json.h"
#include "worker/base/checked_values.h"
#include "worker/base/unsupported.h"

namespace trawl::worker {
namespace {

Json parse_or_discard(const std::string& text) {
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

std::vector<std::string_view> parameter_names() {
  std::vector<std::string_view> names = {"model"};
  builtin::for_each_parameter([&](const auto& parameter) { names.push_back(parameter.name); });
  return names;
}

Json read_params() {
  const std::string path = environment_value(protocol::kParamsVariable);
  if (path.empty()) return Json::object();
  const std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read the parameters in " + path + ": " + std::strerror(errno));
  std::ostringstream text;
  text << file.rdbuf();
  Json params = parse_or_discard(text.str());
  require_object(params, "the parameters (" + path + ")", parameter_names());
  return params;
}

// Leaves `setting` as it is unless `object` names the parameter.
template <typename Setting>
void read_integer(const Json& object, const builtin::IntegerParameter& parameter, Setting& setting) {
  const auto found = object.find(std::string(parameter.name));
  if (found != object.end()) setting = static_cast<Setting>(whole_number(parameter, *found));
}

void read_choice(const Json& object, const builtin::ChoiceParameter& parameter, std::string& setting) {
  const std::string name(parameter.name);
  if (object.contains(name)) setting = one_of(parameter.choices, name, object[name]);
}

void apply_params(const Json& params, Settings& settings) {
  read_integer(params, builtin::kBatchSize, settings.batch_size);
  read_integer(params, builtin::kNumWorkers, settings.num_workers);
  read_integer(params, builtin::kPrefetchFactor, settings.prefetch_factor);
  read_integer(params, builtin::kGradientAccumulation, settings.gradient_accumulation);
  read_integer(params, builtin::kLayers, settings.model.layers);
  read_integer(params, builtin::kWidth, settings.model.width);
  read_integer(params, builtin::kHeads, settings.model.heads);
  read_integer(params, builtin::kPatchSize, settings.model.patch_size);
  read_integer(params, builtin::kBucketSize, settings.bucket_size);
  read_integer(params, builtin::kMessageSize, settings.message_size);
  read_choice(params, builtin::kBackend, settings.backend);
  read_choice(params, builtin::kReductionPrecision, settings.reduction_precision);
  read_choice(params, builtin::kPrecision, settings.precision);
  read_choice(params, builtin::kOptimizer, settings.optimizer);
  for (const auto& parameter : builtin::kBooleanParameters) {
    const std::string name(parameter.name);
    if (params.contains(name)) settings.switches[name] = true_or_false(name, params[name]);
  }
  settings.parameters_json = params.dump();
}

std::string model_name(const Json& value) {
  if (value.is_string() && value.get<std::string>().ends_with(builtin::kTorchScriptExtension)) return value;
  try {
    return one_of(builtin::kModels, "model", value);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(error.what() + std::string(", or a TorchScript file ending in .pt"));
  }
}

void apply_dataset(const Json& dataset, Settings& settings) {
  settings.data_kind = kind_of_dataset(dataset);
  settings.dataset_json = dataset.dump();
}

ProfileSchedule read_profile(const Json& profile) {
  require_object(profile, protocol::kProfileVariable, {"tool", "wait", "warmup", "active", "repeat"});
  if (const Json tool = profile.value("tool", Json("torch")); tool != "torch") {
    throw Unsupported("the built-in worker profiles with the tool \"torch\", not " + dump(tool));
  }
  constexpr int kMostSteps = 1'000'000;
  ProfileSchedule schedule;
  read_integer(profile, {"wait", 0, kMostSteps}, schedule.wait);
  read_integer(profile, {"warmup", 0, kMostSteps}, schedule.warmup);
  read_integer(profile, {"active", 1, kMostSteps}, schedule.active);
  read_integer(profile, {"repeat", 1, kMostSteps}, schedule.repeat);
  return schedule;
}

std::optional<int> number_in_variable(const char* name, int least, int most) {
  const std::string text = environment_value(name);
  if (text.empty()) return std::nullopt;
  const Json number = parse_or_discard(text);
  return static_cast<int>(whole_number({name, least, most}, number.is_number() ? number : Json(text)));
}

void apply_environment(Settings& settings) {
  if (const std::string version = environment_value(protocol::kVersionVariable); !version.empty()) {
    one_of(std::array<std::string_view, 1>{protocol::kVersion}, protocol::kVersionVariable, version);
  }
  if (const std::string mode = environment_value(protocol::kModeVariable); !mode.empty()) {
    const auto names = names_of(Mode{});
    const std::vector<std::string_view> choices(names.begin(), names.end());
    settings.mode = enum_named<Mode>(one_of(choices, protocol::kModeVariable, mode)).value_or(Mode::kTrain);
  }
  if (const std::string gpu = environment_value(protocol::kGpuVariable); !gpu.empty()) settings.gpu = gpu;
  settings.cpus = number_in_variable(protocol::kCpusVariable, 1, 1 << 20);
  settings.placement = read_placement();
  if (const std::string profile = environment_value(protocol::kProfileVariable); !profile.empty()) {
    settings.profile = read_profile(parse_or_discard(profile));
  }
}

}  // namespace

Settings read_settings(const std::string& workload) {
  const Json spec = parse_or_discard(workload);
  require_object(spec, "the workload", {"model", "dataset"});
  const Json params = read_params();

  Settings settings;
  settings.model.name = model_name(params.value("model", spec.value("model", Json())));
  apply_dataset(spec.value("dataset", Json()), settings);
  apply_params(params, settings);
  apply_environment(settings);
  return settings;
}

Placement read_placement() {
  const int ranks = number_in_variable("WORLD_SIZE", 1, 1 << 16).value_or(1);
  if (ranks == 1) return {};
  const std::optional<int> rank = number_in_variable("RANK", 0, ranks - 1);
  if (!rank) throw std::runtime_error("WORLD_SIZE is " + std::to_string(ranks) + ", but RANK is not set");
  return {.rank = *rank,
          .local_rank = number_in_variable("LOCAL_RANK", 0, ranks - 1).value_or(0),
          .ranks = ranks,
          .master_address = environment_value("MASTER_ADDR"),
          .master_port = number_in_variable("MASTER_PORT", 1, 65535).value_or(0)};
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace trawl::worker
