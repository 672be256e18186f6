// Users' text, made fit for the places that trackers put it in.
#pragma once

#include "common/text/text.h"

namespace trawl::publish {

// Harmless as a file's name, as a key, and between the quotes of a search filter. Text that has to be changed
// gains a digest, so that names which differ still do.
std::string plain_name(std::string_view text, std::size_t most_bytes = 100);

}  // namespace trawl::publish
