#include "worker/train/settings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <span>
#include <stdexcept>
#include <system_error>
#include <vector>

#include "worker/data/file_reader.h"

namespace trawl::worker {
namespace {

using Json = nlohmann::json;
using Names = std::span<const std::string_view>;

std::string listed(Names names) {
  std::string text;
  for (const std::string_view name : names) text.append(text.empty() ? "" : ", ").append(name);
  return text;
}

std::string shown(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

// `what` names the object in messages.
void require_object(const Json& object, const std::string& what, const std::vector<std::string_view>& keys) {
  if (!object.is_object())
    throw std::runtime_error(what + " must be a JSON object with keys among: " + listed(keys));
  for (const auto& item : object.items()) {
    if (std::ranges::count(keys, item.key()) == 0) {
      throw std::runtime_error("unknown key '" + item.key() + "' in " + what + "; it takes: " + listed(keys));
    }
  }
}

std::string one_of(Names choices, const std::string& name, const Json& value) {
  if (value.is_string() && std::ranges::count(choices, value.get<std::string>()) > 0) return value;
  throw std::runtime_error(name + " is " + (value.is_null() ? "missing" : shown(value)) +
                           "; it must be one of: " + listed(choices));
}

int whole_number(const builtin::IntegerParameter& limits, const Json& value) {
  // 1e3 is a whole number too.
  const double number = value.is_number() ? value.get<double>() : std::nan("");
  if (number == std::floor(number) && number >= static_cast<double>(limits.least) &&
      number <= static_cast<double>(limits.most)) {
    return static_cast<int>(number);
  }
  throw std::runtime_error(std::string(limits.name) + " is " + shown(value) +
                           "; it must be a whole number from " + std::to_string(limits.least) + " to " +
                           std::to_string(limits.most));
}

template <typename Text>
Json parse_or_discard(const Text& text) {
  return Json::parse(text.begin(), text.end(), nullptr, /*allow_exceptions=*/false);
}

Json read_params() {
  const std::string path = environment_value(protocol::kParamsVariable);
  if (path.empty()) return Json::object();
  Json params;
  try {
    params = parse_or_discard(FileReader().read(path));
  } catch (const std::system_error& error) {
    throw std::runtime_error("cannot read the parameters in " + path + ": " + error.what());
  }
  std::vector<std::string_view> names = {"model", "precision"};
  for (const auto& parameter : builtin::kIntegerParameters) names.push_back(parameter.name);
  require_object(params, "the parameters (" + path + ")", names);
  return params;
}

void apply_params(const Json& params, Settings& settings) {
  const auto read_into = [&](auto& setting, const builtin::IntegerParameter& parameter) {
    const auto found = params.find(std::string(parameter.name));
    if (found != params.end()) setting = whole_number(parameter, *found);
  };
  read_into(settings.batch_size, builtin::kBatchSize);
  read_into(settings.num_workers, builtin::kNumWorkers);
  read_into(settings.prefetch_factor, builtin::kPrefetchFactor);
  read_into(settings.image_size, builtin::kImageSize);
  settings.precision =
      one_of(builtin::kPrecisions, "precision", params.value("precision", Json(settings.precision)));
}

void apply_dataset(const Json& dataset, Settings& settings) {
  require_object(dataset, "the workload's dataset", {"kind", "path"});
  settings.dataset_kind = one_of(builtin::kDatasetKinds, "dataset.kind", dataset.value("kind", Json()));
  const Json path = dataset.value("path", Json());
  if (settings.dataset_kind == "synthetic") {
    if (!path.is_null()) throw std::runtime_error("a synthetic data set takes no path; remove dataset.path");
  } else if (path.is_string()) {
    settings.dataset_path = path;
  } else {
    throw std::runtime_error("dataset.path must name the folder of the " + settings.dataset_kind +
                             " data set");
  }
}

void apply_environment(Settings& settings) {
  if (const std::string version = environment_value(protocol::kVersionVariable); !version.empty()) {
    one_of(std::array<std::string_view, 1>{protocol::kVersion}, protocol::kVersionVariable, version);
  }
  if (const std::string mode = environment_value(protocol::kModeVariable); !mode.empty()) {
    constexpr std::array<std::string_view, 3> kModes = {protocol::kNoopMode, protocol::kSyntheticMode,
                                                        protocol::kTrainMode};
    settings.mode = one_of(kModes, protocol::kModeVariable, mode);
  }
  if (const std::string gpu = environment_value(protocol::kGpuVariable); !gpu.empty()) settings.gpu = gpu;
  if (const std::string cpus = environment_value(protocol::kCpusVariable); !cpus.empty()) {
    const Json number = parse_or_discard(cpus);
    settings.cpus =
        whole_number({protocol::kCpusVariable, 1, 1 << 20}, number.is_number() ? number : Json(cpus));
  }
}

}  // namespace

Settings read_settings(const std::string& workload) {
  const Json spec = parse_or_discard(workload);
  require_object(spec, "the workload", {"model", "dataset"});
  const Json params = read_params();

  Settings settings;
  settings.model = one_of(builtin::kModels, "model", params.value("model", spec.value("model", Json())));
  apply_dataset(spec.value("dataset", Json()), settings);
  apply_params(params, settings);
  apply_environment(settings);
  return settings;
}

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace trawl::worker
