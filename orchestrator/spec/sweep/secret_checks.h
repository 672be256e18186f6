// A sweep and its sites are stored, exported and shared, so they may hold no secret.
#pragma once

#include "orchestrator/spec/yaml/document.h"

namespace trawl::spec {

inline constexpr const char* kSecretsFileLine = "source ~/.secrets";

// Throws one BadInput that locates each, without its value, and says how to pass it. It comes before other
// checks, whose messages quote values.
void refuse_secrets(const Node& document);

}  // namespace trawl::spec
