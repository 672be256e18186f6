// The settings that `trawl exec` applies to an unchanged program.
#pragma once

#include "common/json.h"
#include "common/text/text.h"

namespace trawl::analysis {

bool is_exec_setting(std::string_view name);

// From NAME=VALUE words to the reporter's `knobs` and `switches`. Throws BadInput.
Json read_exec_settings(const Strings& words);

// Shell comments with the Python that does the same.
Strings exec_comment(const Json& settings);

}  // namespace trawl::analysis
