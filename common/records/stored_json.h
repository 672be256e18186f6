// Reading JSON that trawl should have written, and that may have been edited or come from elsewhere.
#pragma once

#include <string_view>

#include "common/error.h"
#include "common/json.h"

namespace trawl {

// A file of a store does not hold what trawl writes there.
struct CorruptData : Failure {
  using Failure::Failure;
};

// Null unless the text is an object, and shallow enough to be copied and printed, which recurse.
Json parse_stored_object(std::string_view text);
// The library's message, without its code.
std::string cause_of(const Json::exception& error);

// With one half for every number that was written as a fraction.
Json with_halves(Json value);
// Throws Damage, which names the field, if a value that both have differs.
void require_same_fields(const Json& given, const Json& kept, const std::string& name = "");

// Throws Damage if a field of the struct that holds a count is given something else, which the library would
// cast without a word, and throws the library's error if any field is of the wrong type.
template <typename Struct>
void check_whole_numbers(const Json& stored) {
  // A half does not survive the cast, and unlike 1e300 it is safe to try.
  const Json probe = with_halves(stored);
  require_same_fields(probe, probe.get<Struct>());
}

}  // namespace trawl
