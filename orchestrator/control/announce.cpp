#include "orchestrator/control/announce.h"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <fstream>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/os/paths.h"
#include "common/os/subprocess.h"
#include "common/text/secrets.h"
#include "orchestrator/http/client.h"

namespace trawl::control {
namespace {

// The controller does nothing else for this many seconds.
constexpr long kWebhookTimeLimit = 10;
// Seconds from the start of each try to the next.
constexpr std::array<double, 6> kWebhookDelays = {1, 2, 4, 30, 120, 600};

// Kept in a file, since each pass may be made by another process.
struct WebhookTries {
  std::size_t count = 0;
  double last = 0;

  // Nothing once they are used up.
  std::optional<double> seconds_to_next() const {
    if (count > kWebhookDelays.size()) return std::nullopt;
    const double passed = wall_time() - last;
    // The last try may have been timed by a clock that is ahead.
    return count == 0 || passed < 0 ? 0 : std::max(0.0, kWebhookDelays[count - 1] - passed);
  }
};

Json webhook_body(const spec::Sweep& sweep, const Announcement& announcement) {
  const auto& [cluster, state, message, occasion] = announcement;
  // The message may quote what a trial printed.
  Redactor redactor;
  redactor.learn(sweep);
  redactor.learn_environment();
  // Slack, Mattermost and Google Chat show `text`.
  const std::string text =
      fmt::format("trawl: sweep {} on {}: {}{}{}", sweep.name, cluster, state, message.empty() ? "" : "; ",
                  hide_tokens(redactor.hide_in_text(message)));
  return {{"text", text}, {"sweep", sweep.name}, {"id", sweep.id}, {"cluster", cluster}, {"state", state}};
}

// Returns why it failed. A webhook's URL is its secret, so that quotes neither the URL nor the answer.
std::optional<std::string> post_to_webhook(const std::string& url, const Json& body) {
  try {
    const http::Reply reply = http::exchange(url, body, {.time_limit = kWebhookTimeLimit});
    if (reply.succeeded()) return std::nullopt;
    return reply.error_summary.empty() ? fmt::format("it answered {}", reply.status) : reply.error_summary;
  } catch (const Failure& failure) {
    return failure.what();
  }
}

}  // namespace

std::optional<double> announce(const store::SweepFolder& folder, const spec::Sweep& sweep,
                               const Announcement& announcement) {
  const auto file = [&](const char* word) {
    return folder.cluster(announcement.cluster) /
           fmt::format("{} {} {}", word, announcement.state, announcement.occasion);
  };
  const fs::path sent_file = file("announced"), tries_file = file("announcing");
  if (sweep.notify.empty() || fs::exists(sent_file)) return std::nullopt;
  const std::string variable = TypedPath(sweep.notify).variable;
  const auto url = variable.empty() ? sweep.notify : environment_variable(variable);
  if (!url) return std::nullopt;

  WebhookTries tries;
  std::ifstream(tries_file) >> tries.count >> tries.last;
  if (const auto wait = tries.seconds_to_next(); !wait || *wait > 0) return wait;
  // Counted first, so that neither a crash nor a full disk makes for tries without end.
  tries = {tries.count + 1, wall_time()};
  replace_file(tries_file, fmt::format("{} {}\n", tries.count, tries.last));
  const auto error = post_to_webhook(*url, webhook_body(sweep, announcement));
  if (!error) {
    fs::rename(tries_file, sent_file);
    return std::nullopt;
  }
  // Not with fmt, which throws when the log's disk is full.
  std::fprintf(stderr, "trawl: the webhook was not told that the sweep is %s (try %zu of %zu): %s\n",
               announcement.state.c_str(), tries.count, kWebhookDelays.size() + 1, error->c_str());
  return tries.seconds_to_next();
}

}  // namespace trawl::control
