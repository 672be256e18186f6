// Secrets are refused at submission, but earlier releases stored them, and their exports hold them.
#pragma once

#include "common/text/secrets.h"
#include "orchestrator/store/store.h"

namespace trawl::store {

// What must not be shown of one sweep. With no folder left, give a Sweep that has only the id.
void learn_secrets(const spec::Sweep& sweep, const Database& database, Redactor& redactor);

// The sweep as people may see it. It can still reach its clusters, but must not be run.
spec::Sweep redacted(spec::Sweep sweep, const Redactor& redactor);

}  // namespace trawl::store
