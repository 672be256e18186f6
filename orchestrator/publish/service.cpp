#include "orchestrator/publish/service.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <cmath>
#include <random>

#include "common/os/clock.h"
#include "common/text/units.h"
#include "orchestrator/output/table.h"

namespace trawl::publish {
namespace {

// As W&B's own client has them.
constexpr int kMostRetries = 20;
constexpr double kFirstBackoff = 2;
constexpr double kLongestBackoff = 60;
constexpr double kBackoffJitter = 0.25;

constexpr std::size_t kLongestQuote = 300;

std::string header_of(const http::Reply& reply, const std::string& name) {
  const auto found = reply.headers.find(name);
  return found == reply.headers.end() ? "" : found->second;
}

// Seconds until there is more, if the reply says that the quota is used up.
std::optional<double> wait_for_quota(const http::Reply& reply) {
  const double left =
      to_number(header_of(reply, "ratelimit-remaining")).value_or(reply.status == 429 ? 0 : 1);
  return left < 1 ? to_number(header_of(reply, "ratelimit-reset")) : std::nullopt;
}

std::optional<double> wait_asked_for(const http::Reply& reply) {
  const std::string after = header_of(reply, "retry-after");
  if (const auto seconds = to_number(after)) return seconds;
  // By the server's clock, which may differ from ours.
  if (const auto date = http::parse_date(after))
    return *date - http::parse_date(header_of(reply, "date")).value_or(wall_time());
  return wait_for_quota(reply);
}

double backoff(const http::Reply& reply, int retries) {
  // One dropped connection says nothing of the server's load.
  if (reply.transport_error == http::TransportError::kCutShort && retries == 0) return 0;
  std::random_device chance;
  return std::min(kLongestBackoff, kFirstBackoff * std::pow(2, retries)) *
         std::uniform_real_distribution(1.0, 1 + kBackoffJitter)(chance);
}

bool may_pass(const http::Reply& reply, const Request& request) {
  if (reply.transport_error != http::TransportError::kNone)
    return reply.transport_error != http::TransportError::kLasting;
  return reply.status == 408 || reply.status == 429 || (reply.status == 409 && request.retries_conflict) ||
         (reply.status >= 500 && reply.status != 501);
}

Json body_of(const http::Reply& reply) { return Json::parse(reply.body, nullptr, false); }

}  // namespace

Json part_of(const Json& reply, const char* path) {
  const Json::json_pointer pointer(path);
  return reply.contains(pointer) ? reply.at(pointer) : Json();
}

std::string text_of(const Json& reply, const char* path) {
  const Json part = part_of(reply, path);
  return part.is_null() ? "" : plain_text(part);
}

Service::Service(Address address, http::Tls tls, RetryPolicy retries, std::string login_advice)
    : address_(std::move(address)),
      options_{.tls = std::move(tls)},
      retries_(std::move(retries)),
      login_advice_(std::move(login_advice)),
      secrets_(proxy_passwords()) {}

void Service::hide(const std::string& secret) {
  secrets_.insert(secrets_.end(), {secret, http::percent_encoded(secret)});
}

void Service::use_login(const http::Login& login) {
  // A token is sometimes given as a user with no password.
  hide(login.password.empty() ? login.user : login.password);
  options_.login = login;
}

void Service::use_token(const std::string& token) {
  hide(token);
  add_header("Authorization: Bearer " + token);
}

std::string Service::quote(std::string text) const {
  // The longest first, in case one holds another.
  Strings secrets = secrets_;
  std::ranges::sort(secrets, std::greater(), [](const std::string& secret) { return secret.size(); });
  for (const std::string& secret : secrets) boost::replace_all(text, secret, "***");
  return cut_to(trim(output::one_line(text)), kLongestQuote);
}

std::string Service::describe(const http::Reply& reply) const {
  if (reply.transport_error != http::TransportError::kNone)
    return fmt::format("no answer from {} ({})", url(), quote(reply.error_message));
  const Json body = body_of(reply);
  // A web page is not worth quoting.
  std::string said = body.is_discarded() && !trim(reply.body).starts_with('<') ? reply.body : "";
  for (const char* path : {"/error", "/errors/0/message", "/message"}) {
    if (part_of(body, path).is_string()) said = text_of(body, path);
  }
  return fmt::format("{} answered {}{}", url(), reply.status, said.empty() ? "" : " (" + quote(said) + ")");
}

void Service::refuse(const http::Reply& reply) const {
  std::string advice;
  if (reply.transport_error == http::TransportError::kUnreachable) {
    advice = "; check the address, and publish from a login node or set https_proxy";
  } else if (reply.status == 401 || reply.status == 403) {
    advice = "; " + login_advice_;
  } else if (reply.status == 407) {
    advice = "; the proxy wants a login, as in http_proxy=http://USER:PASSWORD@HOST:PORT";
  } else if (reply.status / 100 == 3) {
    advice = fmt::format("; it points to {}, and trawl follows no redirect",
                         quote(split(header_of(reply, "location"), '?')[0]));
  } else if (reply.status / 100 == 2) {
    advice = ", but not in JSON; check the address";
  }
  throw HttpError(describe(reply) + advice, reply.status, text_of(body_of(reply), "/error_code"));
}

void Service::pause(double seconds, double deadline, const std::string& reason) const {
  const std::string wait = format_duration(std::min(seconds, 365 * kDay));
  if (steady_time() + seconds > deadline) {
    throw Failure(fmt::format("{}; a wait of {} would go past --retry-for {}, so publish again later", reason,
                              wait, format_duration(retries_.patience)));
  }
  retries_.notify(fmt::format("{}; trying again {}", reason, seconds > 0 ? "in " + wait : "now"));
  sleep_for(seconds);
}

Json Service::send(Request request) {
  const double deadline = steady_time() + retries_.patience;
  if (const double wait = quota_renewal_ - steady_time(); wait > 0)
    pause(wait, deadline, fmt::format("the quota at {} is used up", url()));
  for (int retries = 0;; ++retries) {
    const http::Reply reply = http::exchange(url() + request.path, request.body, options_);
    for (const std::string& login : reply.encoded_logins) {
      if (!is_one_of(login, secrets_)) secrets_.push_back(login);
    }
    if (reply.transport_error == http::TransportError::kNone) has_answered_ = true;
    if (Json body = body_of(reply); reply.succeeded() && body.is_object()) {
      quota_renewal_ = steady_time() + wait_for_quota(reply).value_or(0);
      return body;
    }
    // A server that was never reached is more likely mistyped, or behind a firewall, than restarting.
    if (!may_pass(reply, request) ||
        (reply.transport_error == http::TransportError::kUnreachable && !has_answered_))
      refuse(reply);
    if (retries == kMostRetries)
      throw Failure(fmt::format("{}, {} times in a row; publish again later", describe(reply), retries + 1));
    pause(std::max(0.0, wait_asked_for(reply).value_or(backoff(reply, retries))), deadline, describe(reply));
    if (!request.recover) continue;
    if (const auto answer = request.recover(request.body)) return *answer;
  }
}

}  // namespace trawl::publish
