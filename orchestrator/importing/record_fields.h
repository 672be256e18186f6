// A store trusts its own journals, whose checksums are right. Those of another store may have been edited.
#pragma once

#include "common/json.h"

namespace trawl::importing {

// Throws if a field has a value that trawl would not have written there.
void check_record_fields(const Json& record);

}  // namespace trawl::importing
