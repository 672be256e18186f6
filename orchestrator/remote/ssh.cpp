#include "orchestrator/remote/ssh.h"

#include <fmt/format.h>

#include "common/os/paths.h"
#include "orchestrator/spec/site/job_template.h"

namespace trawl::remote {
namespace {

constexpr int kSshFailed = 255;
constexpr double kLocalPatience = 20;
constexpr std::string_view kStartOfOutput = "--- trawl ---";
const std::string kDefaultWorkdir = "~/trawl";

std::string after_greetings(const std::string& text) {
  const auto start = text.find(fmt::format("{}\n", kStartOfOutput));
  return start == std::string::npos ? text : text.substr(start + kStartOfOutput.size() + 1);
}

}  // namespace

std::string shell_path(const std::string& typed) {
  const TypedPath path(typed);
  if (path.variable.empty()) return spec::shell_quote(typed);
  return fmt::format("\"${{{}:?}}\"{}", path.variable, path.rest.empty() ? "" : spec::shell_quote(path.rest));
}

Ssh::Ssh(const spec::Site& site) : site_(site) {
  // One shared connection means one second factor. The user's own settings for it stand.
  const Strings settings = lines_of(run_command({command_line({"-G"})}, kLocalPatience).output);
  if (std::ranges::none_of(settings,
                           [](const std::string& line) { return line.starts_with("controlpath "); })) {
    const fs::path folder = home_folder() / ".ssh";
    if (std::error_code ignored; fs::create_directory(folder, ignored))
      fs::permissions(folder, fs::perms::owner_all);
    sharing_options_ = {"-o", fmt::format("ControlPath=\"{}/trawl-%C\"", folder.string())};
  }
  if (is_one_of("controlmaster false", settings))
    sharing_options_.insert(sharing_options_.end(), {"-o", "ControlMaster=auto"});
  if (is_one_of("controlpersist no", settings))
    sharing_options_.insert(sharing_options_.end(), {"-o", "ControlPersist=1h"});
  if (is_one_of("serveraliveinterval 0", settings))
    sharing_options_.insert(sharing_options_.end(), {"-o", "ServerAliveInterval=30"});
}

Strings Ssh::command_line(const Strings& extra) const {
  Strings words = {"ssh"};
  for (const Strings* part : {&site_.ssh_options, &sharing_options_, &extra})
    words.insert(words.end(), part->begin(), part->end());
  words.insert(words.end(), {"--", site_.ssh});
  return words;
}

bool Ssh::is_connected() const {
  return run_command({command_line({"-O", "check"})}, kLocalPatience).succeeded();
}

CommandResult Ssh::run(const Call& call) const {
  // What the user's configuration does for an interactive login would get in the way here.
  Strings options = {
      "-T", "-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes", "-o", "ConnectTimeout=30"};
  if (!call.may_ask) options.insert(options.end(), {"-o", "BatchMode=yes"});
  Command command{.arguments = command_line(options), .input = call.input, .keeps_terminal = call.may_ask};
  const std::string script =
      fmt::format("echo {0}; echo {0} >&2; workdir={1}; store=$workdir/.trawl; {2}", kStartOfOutput,
                  shell_path(site_.workdir.empty() ? kDefaultWorkdir : site_.workdir), call.script);
  command.arguments.push_back("bash -lc " + spec::shell_quote(script));

  CommandResult result = run_command(command, call.time_limit);
  if (result.status.code == kSshFailed || result.status.signal != 0 ||
      !contains(result.output, kStartOfOutput)) {
    const Strings said = lines_of(after_greetings(result.errors));
    const bool refused = contains(result.errors, "Permission denied") ||
                         contains(result.errors, "Host key verification failed") ||
                         contains(result.errors, "Too many authentication failures");
    throw NoConnection(
        fmt::format("ssh {}: {}", site_.ssh,
                    result.timed_out || said.empty() ? "the connection was lost" : said.back()),
        refused);
  }
  result.output = after_greetings(result.output);
  result.errors = after_greetings(result.errors);
  return result;
}

}  // namespace trawl::remote
