#include "orchestrator/spec/builtin.h"

#include "common/builtin_workload.h"
#include "orchestrator/spec/fields.h"
#include "orchestrator/spec/sweep.h"

namespace trawl::spec {
namespace {

template <typename Names>
Strings as_strings(const Names& names) {
  return {names.begin(), names.end()};
}

}  // namespace

Strings builtin_parameter_names() {
  Strings names = {"model", "precision", kStorage};
  for (const auto& parameter : builtin::kIntegerParameters) names.emplace_back(parameter.name);
  return names;
}

Json builtin_parameter_value(const std::string& name, const Node& node) {
  if (name == kStorage) return node.text();
  if (name == "model") return read_builtin_model(node);
  if (name == "precision") return node.choice("precision", as_strings(builtin::kPrecisions));
  if (name == builtin::kBatchSize.name && node.scalar == "max") node.fail(not_available("'batch_size: max'"));
  const auto* parameter =
      std::ranges::find(builtin::kIntegerParameters, name, &builtin::IntegerParameter::name);
  return node.integer(parameter->least, parameter->most);
}

Settings builtin_defaults() {
  Settings defaults = {{"precision", builtin::kPrecisions[0]}};
  for (const auto& parameter : {builtin::kBatchSize, builtin::kNumWorkers, builtin::kPrefetchFactor}) {
    defaults[std::string(parameter.name)] = parameter.standard;
  }
  return defaults;
}

const std::string& read_builtin_model(const Node& node) {
  return node.choice("model", as_strings(builtin::kModels));
}

const std::string& read_dataset_kind(const Node& node) {
  return node.choice("kind of data set", as_strings(builtin::kDatasetKinds));
}

}  // namespace trawl::spec
