// Characters that word processors and web pages put in place of plain spaces, quotes and hyphens.
#pragma once

#include "orchestrator/spec/yaml/mapping.h"

namespace trawl::spec {

struct LookAlike {
  std::size_t offset;
  // With what to write instead.
  std::string cause;
};

// The first in a line. An apostrophe within a word and a dash between spaces are taken as meant.
std::optional<LookAlike> find_look_alike(std::string_view line);

// Shell comments are passed over. With `whole_file`, the warning names the line and column in `text`.
void warn_of_look_alikes(const std::string& text, Origin origin, bool whole_file, Diagnostics& diagnostics);
// In quotes they may be meant, so they are kept. Names, parameters and patterns are passed over.
void warn_of_look_alikes(const Node& document, Diagnostics& diagnostics);

}  // namespace trawl::spec
