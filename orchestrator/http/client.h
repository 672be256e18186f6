// The HTTP client of the trackers and the webhook. It heeds the usual variables for proxies and certificates,
// and follows no redirect. Everything here throws Failure if libcurl cannot be loaded.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/json.h"
#include "common/text/text.h"

namespace trawl::http {

struct Login {
  std::string user;
  std::string password;
};

struct Tls {
  // A file or a folder of certificates to trust.
  std::optional<std::string> authorities;
  std::optional<std::string> client_certificate;
  bool verifies = true;
};

struct Options {
  // Each is "Name: value".
  Strings headers;
  std::optional<Login> login;
  Tls tls;
  // In seconds, for the whole exchange.
  long time_limit = 120;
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
  // The summary quotes nothing. The message may quote the host, or a proxy's address with its password.
  std::string error_summary;
  std::string error_message;
  // The logins as they were sent, in base64. They are secrets, and a server may repeat them.
  Strings encoded_logins;

  bool succeeded() const { return transport_error == TransportError::kNone && status / 100 == 2; }
};

// A GET if `body` is null, and otherwise a POST: of a form if it is text, and else of JSON.
Reply exchange(const std::string& url, const Json& body, const Options& options);

// For one part of a URL's path or query.
std::string percent_encoded(const std::string& text);
std::string percent_decoded(const std::string& text);
// A header's date, in seconds since 1970.
std::optional<double> parse_date(const std::string& text);

}  // namespace trawl::http
