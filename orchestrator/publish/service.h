// A web service that speaks JSON. Requests are tried again as it asks, and no message holds a secret.
#pragma once

#include <functional>

#include "common/error.h"
#include "orchestrator/http/client.h"
#include "orchestrator/publish/credentials.h"

namespace trawl::publish {

struct RetryPolicy {
  // The most seconds that one request may spend on waiting and trying again.
  double patience = 0;
  // Told of each wait, before it begins.
  std::function<void(const std::string&)> notify;
};

struct Request {
  // From the service's address on.
  std::string path;
  // As http::exchange takes it.
  Json body;
  // For a request that must not be acted on twice. Before each further try, this finds out what became of the
  // last: it returns the answer if nothing is left to do, and may trim the body.
  std::function<std::optional<Json>(Json& body)> recover;
  // Whether 409 means "not just now".
  bool retries_conflict = false;
};

// An answer that another try would not change.
struct HttpError : Failure {
  HttpError(const std::string& message, int status, std::string code)
      : Failure(message), status(status), code(std::move(code)) {}

  int status;
  // The body's `error_code`.
  std::string code;
};

class Service {
 public:
  // `login_advice` is what to say when the credentials are refused.
  Service(Address address, http::Tls tls, RetryPolicy retries, std::string login_advice);

  void use_login(const http::Login& login);
  void use_token(const std::string& token);
  // Keeps it out of messages.
  void hide(const std::string& secret);
  void add_header(const std::string& header) { options_.headers.push_back(header); }

  const std::string& url() const { return address_.url; }
  Json send(Request request);
  // What the service or libcurl said, as one short line without any secret.
  std::string quote(std::string text) const;

 private:
  std::string describe(const http::Reply& reply) const;
  [[noreturn]] void refuse(const http::Reply& reply) const;
  void pause(double seconds, double deadline, const std::string& reason) const;

  Address address_;
  http::Options options_;
  RetryPolicy retries_;
  std::string login_advice_;
  Strings secrets_;
  bool has_answered_ = false;
  // On the steady clock: when a quota that has been used up is renewed.
  double quota_renewal_ = 0;
};

// What a reply has at a path such as "/run/info", or null.
Json part_of(const Json& reply, const char* path);
// The same as text, which is empty for null.
std::string text_of(const Json& reply, const char* path);

}  // namespace trawl::publish
