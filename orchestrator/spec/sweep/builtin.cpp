#include "orchestrator/spec/sweep/builtin.h"

#include <fmt/format.h>

#include "common/builtin/data.h"
#include "common/builtin/workload.h"
#include "common/text/units.h"

namespace trawl::spec {
namespace {

template <typename Names>
Strings as_strings(const Names& names) {
  return {names.begin(), names.end()};
}

Json checked_value(const builtin::IntegerParameter& parameter, const Node& node) {
  return node.integer(parameter.least, parameter.most);
}

Json checked_value(const builtin::SizeParameter& parameter, const Node& node) {
  const std::int64_t bytes = node.bytes();
  if (bytes < parameter.least || bytes > parameter.most) {
    node.fail(fmt::format("{} must be from {} to {}", parameter.name, format_bytes(parameter.least),
                          format_bytes(parameter.most)));
  }
  return bytes;
}

Json checked_value(const builtin::ChoiceParameter& parameter, const Node& node) {
  return node.choice(parameter.name, as_strings(parameter.choices));
}

Json checked_value(const builtin::BooleanParameter& /*parameter*/, const Node& node) {
  return node.boolean();
}

}  // namespace

Strings builtin_parameter_names() {
  Strings names = {"model", kStorage};
  builtin::for_each_parameter([&](const auto& parameter) { names.emplace_back(parameter.name); });
  return names;
}

Json builtin_parameter_value(const std::string& name, const Node& node) {
  if (name == kStorage) return node.text();
  if (name == "model") return read_builtin_model(node);
  Json value;
  builtin::for_each_parameter([&](const auto& parameter) {
    if (parameter.name == name) value = checked_value(parameter, node);
  });
  return value;
}

Settings builtin_defaults() {
  Settings defaults = {{"precision", builtin::kPrecisions[0]}};
  for (const auto& parameter : {builtin::kBatchSize, builtin::kNumWorkers, builtin::kPrefetchFactor}) {
    defaults[std::string(parameter.name)] = parameter.standard;
  }
  return defaults;
}

bool names_model_file(const Node& node) { return node.text().ends_with(builtin::kTorchScriptExtension); }

std::string read_builtin_model(const Node& node) {
  if (names_model_file(node)) return node.path();
  return node.choice("model", as_strings(builtin::kModels));
}

const std::string& read_dataset_kind(const Node& node) {
  Strings kinds;
  for (const builtin::DataKind& kind : builtin::kDataKinds) kinds.emplace_back(kind.name);
  return node.choice("kind of data set", kinds);
}

}  // namespace trawl::spec
