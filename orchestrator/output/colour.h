// Colour, for a terminal alone. It only ever repeats what the words say.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace trawl::output {

enum class Tone { kPlain, kStrong, kGood, kWarning, kBad };

// Whether it is a terminal that understands more than plain text.
bool is_terminal(std::FILE* stream);

// Unchanged unless `stream` is a terminal and NO_COLOR is unset or empty.
std::string painted(std::string_view text, Tone tone, std::FILE* stream = stdout);

// For the name of a sweep's, stage's, job's or trial's state.
Tone tone_of_state(std::string_view state);

}  // namespace trawl::output
