// One HTTP exchange, through the curl program: the portable trawl is static, and so cannot load libcurl.
// Nothing here needs more than curl 7.29.
#pragma once

#include <map>

#include "common/json.h"
#include "common/text/text.h"

namespace trawl::publish {

struct Tls {
  // A file or a folder of certificates to trust.
  std::optional<std::string> authorities;
  std::optional<std::string> client_certificate;
  bool verifies = true;
};

enum class TransportError {
  kNone,
  // No connection was made.
  kUnreachable,
  // The server may have acted all the same.
  kCutShort,
  // Another try would end the same way.
  kLasting,
};

struct Reply {
  int status = 0;
  // By their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;
  TransportError transport_error = TransportError::kNone;
  // What curl said of the mishap.
  std::string error_message;
};

// A GET if `body` is null, and otherwise a POST. The URL and headers reach no file and no argument list.
Reply exchange(const std::string& url, const Strings& headers, const Json& body, const Tls& tls);

}  // namespace trawl::publish
