// Finding a site's file: by path, among the user's own, or among the profiles compiled into trawl.
#pragma once

#include "orchestrator/spec/yaml/document.h"

namespace trawl::spec {

// `reference` is "local", a path or a name. What the file extends is merged in.
Node load_site_document(const Node& reference);

// The user's sites, then the shipped ones.
Strings known_site_names();

// The site for a sweep that names none: the one that this machine belongs to, else "local". Throws BadInput
// on what looks like the login node of an unknown cluster, unless that may be discovered.
Node default_site(const Origin& sweep, bool may_discover = false);

// Whether that value of a site's document comes from a shipped profile.
bool is_shipped(const Node& value);

}  // namespace trawl::spec
