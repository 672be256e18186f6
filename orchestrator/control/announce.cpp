#include "orchestrator/control/announce.h"

#include <fmt/format.h>

#include "common/os/paths.h"
#include "common/text/secrets.h"

namespace trawl::control {

void announce(const store::SweepFolder& folder, const spec::Sweep& sweep, const Announcement& announcement) {
  const auto& [cluster, state, message, occasion] = announcement;
  const fs::path marker = folder.cluster(cluster) / fmt::format("announced {} {}", state, occasion);
  if (sweep.notify.empty() || fs::exists(marker)) return;
  const std::string variable = TypedPath(sweep.notify).variable;
  const auto url = variable.empty() ? sweep.notify : environment_variable(variable);
  if (!url) return;

  // The message may quote what a trial printed.
  Redactor redactor;
  redactor.learn(sweep);
  redactor.learn_environment();
  // Slack, Mattermost and Google Chat show `text`.
  const std::string text =
      fmt::format("trawl: sweep {} on {}: {}{}{}", sweep.name, cluster, state, message.empty() ? "" : "; ",
                  hide_tokens(redactor.hide_in_text(message)));
  const Json body = {
      {"text", text}, {"sweep", sweep.name}, {"id", sweep.id}, {"cluster", cluster}, {"state", state}};
  const TemporaryFolder scratch;
  write_file(scratch.path() / "body", dump(body));
  // A webhook's URL is its secret, and other users can read a command line.
  write_file(scratch.path() / "options", fmt::format("url = {}\n", dump(Json(*url))));
  // With -q, no ~/.curlrc can have the address written to a trace.
  const CommandResult sent =
      run_command({{"curl", "-q", "--config", "options", "--silent", "--show-error", "--fail", "--globoff",
                    "--proto", "=http,https", "--max-time", "15", "--retry", "3", "--header",
                    "Content-Type: application/json", "--data-binary", "@body"},
                   current_environment(),
                   scratch.path()},
                  90);
  if (!sent.succeeded())
    fmt::print(stderr, "trawl: the webhook was not told that the sweep is {}: {}\n", state,
               sent.error_message());
  create_once(marker, "");
}

}  // namespace trawl::control
