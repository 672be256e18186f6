// {{name}} in a workload's command. Braces around anything but a name are left alone, so JSON and Python
// pass.
#pragma once

#include "common/json.h"
#include "common/text/text.h"

namespace trawl {

// Placeholders that every trial has, beside its parameters.
inline const Strings kStandardPlaceholders = {"trial_dir", "trial_id",      "mode",           "gpu",  "cpus",
                                              "nodes",     "gpus_per_node", "ranks_per_node", "ranks"};

// Where the data is, for a workload that stages it.
inline constexpr const char* kDataPlaceholder = "data_dir";

bool is_parameter_name(std::string_view name);
Strings placeholders_in(std::string_view text);
// A value is put in as it is: placeholders inside it are not expanded. Throws Failure for a missing one.
std::string fill_placeholders(std::string_view text, const Json& values);
// A word that its placeholders leave empty is dropped, so that a flag can be swept.
Strings fill_command(const Strings& command, const Json& values);

}  // namespace trawl
