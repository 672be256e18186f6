// Checks a sweep against what the built-in worker accepts.
#pragma once

#include "common/trial/settings.h"
#include "orchestrator/spec/yaml/document.h"

namespace trawl::spec {

Strings builtin_parameter_names();
Json builtin_parameter_value(const std::string& name, const Node& node);
// Written into every trial, so that a result names all that was used.
Settings builtin_defaults();

bool names_model_file(const Node& node);
// A name, or the absolute path of a TorchScript file.
std::string read_builtin_model(const Node& node);
const std::string& read_dataset_kind(const Node& node);

}  // namespace trawl::spec
