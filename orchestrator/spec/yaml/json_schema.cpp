#include "orchestrator/spec/yaml/json_schema.h"

#include <fmt/format.h>

#include "common/builtin/data.h"
#include "common/trial/launch_rules.h"
#include "orchestrator/spec/embedded.h"
#include "orchestrator/spec/sweep/builtin.h"

namespace trawl::spec {
namespace {

// The lists that the code already has, as YAML anchors for the schemas to use.
std::string anchors_for_schemas() {
  Json kinds, kinds_without_path;
  for (const builtin::DataKind& kind : builtin::kDataKinds) {
    kinds.push_back(kind.name);
    if (kind.path == builtin::PathKind::kNone) kinds_without_path.push_back(kind.name);
  }
  const Json lists = {{"models", builtin::kModels},
                      {"builtin_parameters", builtin_parameter_names()},
                      {"data_kinds", kinds},
                      {"data_kinds_without_path", kinds_without_path},
                      {"launchers", launcher::kAll}};
  std::string text;
  for (const auto& [name, list] : lists.items()) text += fmt::format("{0}: &{0} {1}\n", name, dump(list));
  return text;
}

}  // namespace

Json json_schema(const std::string& kind) {
  const std::string path = fmt::format("templates/schema/{}.yaml", kind);
  const std::string text =
      anchors_for_schemas() + embedded_file("templates/schema/values.yaml") + embedded_file(path);
  return parse_document(text, {path}).find("schema")->value();
}

}  // namespace trawl::spec
