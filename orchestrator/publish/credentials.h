// Servers' addresses and logins, from the places where the trackers' own clients keep them. No error that is
// thrown here quotes what it read.
#pragma once

#include <map>

#include "common/os/files.h"
#include "common/text/text.h"
#include "orchestrator/http/client.h"

namespace trawl::publish {

struct Address {
  // Fit to be shown: it has no login. Nor does it end with a slash.
  std::string url;
  // With the port, if the URL has one.
  std::string host;
  std::optional<http::Login> login;
};

// `source` says where the text is from. Throws BadInput.
Address parse_address(const std::string& text, const std::string& source);

// From $NETRC or ~/.netrc.
std::optional<http::Login> find_in_netrc(const std::string& host);

// The values under one heading of an INI file, which need not exist. Throws BadInput.
std::map<std::string, std::string> read_ini_section(const fs::path& file, const std::string& heading);

// The passwords in the proxy variables, as written and as meant.
Strings proxy_passwords();

}  // namespace trawl::publish
