// Users' text, made fit for the places that trackers put it in.
#pragma once

#include "common/text/text.h"

namespace trawl::publish {

// Harmless as a file's name, as a key, and between the quotes of a search filter. Text that has to be changed
// gains a digest, so that names which differ still do.
std::string plain_name(std::string_view text, std::size_t most_bytes = 100);

// For one part of a URL's path or query.
std::string percent_encoded(std::string_view text);
std::string percent_decoded(std::string_view text);

}  // namespace trawl::publish
