// A command's result on standard output.
#pragma once

#include <fmt/format.h>

#include "common/json.h"
#include "common/text/text.h"

namespace trawl::cli {

inline void print_json(const Json& value) { fmt::print("{}\n", dump(value, 2)); }

// As JSON, or as the text that `describe` makes of it.
template <typename Result, typename Describe>
void print_result(bool as_json, const Result& result, Describe describe) {
  if (as_json) return print_json(result);
  fmt::print("{}", describe(result));
}

}  // namespace trawl::cli
