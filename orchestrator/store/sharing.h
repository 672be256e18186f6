// Who besides its owner may read a store. Nobody else may write to one, since jobs run what it holds.
#pragma once

#include <optional>

#include "common/os/files.h"
#include "common/text/text.h"

namespace trawl::store {

enum class Readers { kNobody, kGroup, kEveryone };

// Throws Failure if it is someone else's, and private.
void check_readable(const fs::path& store);

// Creates what is missing of a store's folders, for its owner alone. Throws BadInput if it is someone else's.
void create_private_store(const fs::path& store);

// Those who may read the sweeps may read the database, and no others.
fs::perms database_permissions(const fs::path& store);

// With `group`, the files pass to that group. Returns what still stands in the readers' way, for the owner.
Strings share_store(const fs::path& store, Readers readers, const std::optional<std::string>& group);

}  // namespace trawl::store
