#include "worker/runner/ranks/agent_pool.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>

#include "common/error.h"
#include "common/os/clock.h"
#include "worker/runner/process/signals.h"
#include "worker/runner/process/trial_processes.h"

namespace trawl::runner {
namespace {

constexpr std::size_t kSecretLength = 26;
constexpr std::size_t kLongestLauncherQuote = 200;
constexpr std::size_t kLongestHello = 4096;
constexpr std::size_t kSpareDescriptors = 256;
// An agent speaks every second, unless it waits for the GPU driver or a file server.
constexpr double kLongestSilence = 180;
// For a launcher to leave by itself, and then after SIGTERM, which lets it release its job step.
constexpr double kLauncherPatience = 10;

void allow_descriptors(std::size_t count) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= count) return;
  limit.rlim_cur = std::min<rlim_t>(count, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

// Some launchers give the reason first and others last. If an agent has failed, they say only that.
std::string quote_launcher(const std::string& output) {
  Strings said = lines_of(output);
  std::erase_if(said, [](const std::string& line) { return !contains(line, " "); });
  if (said.empty()) return "";
  const auto ours =
      std::ranges::find_if(said, [](const std::string& line) { return line.starts_with("trawl-runner: "); });
  if (ours != said.end()) return ": " + *ours;
  return ": " + said.front().substr(0, kLongestLauncherQuote) +
         (said.size() > 1 ? " ... " + said.back().substr(0, kLongestLauncherQuote) : "");
}

}  // namespace

AgentPool::AgentPool(const RankLayout& layout, File& log)
    : launcher_(layout.launcher.empty() ? "an agent" : layout.launcher),
      log_(log),
      secret_(random_name(kSecretLength)),
      listener_(layout.nodes > 1),
      agents_(layout.agents()) {
  allow_descriptors(agents_.size() + 2 * kSpareDescriptors);
  const Invitation invitation{layout.nodes > 1 ? own_addresses() : Strings{}, listener_->port(), secret_};
  for (Command& command : launcher_commands(layout, invitation)) {
    command.before_exec = [] { ::prctl(PR_SET_PDEATHSIG, SIGTERM); };
    launchers_.emplace_back(command, log, log);
  }
}

AgentPool::~AgentPool() {
  const bool leaves_by_itself =
      is_complete() && !termination_requested() &&
      std::ranges::all_of(agents_, [](const Agent& agent) { return agent.link.has_value(); });
  agents_.clear();
  const auto wait = [&](double seconds) {
    const double deadline = steady_time() + seconds;
    std::erase_if(launchers_,
                  [&](Child& child) { return child.wait_for(deadline - steady_time()).has_value(); });
  };
  try {
    wait(leaves_by_itself ? kLauncherPatience : 0.5);
    for (const Child& child : launchers_) child.signal_group(SIGTERM);
    wait(kLauncherPatience);
    kill_descendants();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "trawl-runner: %s\n", error.what());
  }
}

void AgentPool::admit() {
  while (auto link = listener_->accept()) {
    if (strangers_.size() > agents_.size() + kSpareDescriptors) strangers_.erase(strangers_.begin());
    strangers_.push_back(std::move(*link));
  }
  for (Link& link : std::exchange(strangers_, {})) {
    const std::vector<Json> said = link.receive(kLongestHello);
    if (said.empty()) {
      if (!link.is_closed()) strangers_.push_back(std::move(link));
      continue;
    }
    const auto secret = "/hello/secret"_json_pointer;
    if (!said[0].contains(secret) || said[0][secret] != secret_) continue;
    const Hello hello = said[0]["hello"];
    if (hello.rank < 0 || hello.rank >= std::ssize(agents_) || agents_[hello.rank].hello) {
      throw Failure(fmt::format("{} started a rank {} that was not asked for; check launcher_options",
                                launcher_, hello.rank));
    }
    agents_[hello.rank] = {hello, std::move(link), steady_time()};
  }
  if (std::ranges::all_of(agents_, [](const Agent& agent) { return agent.hello.has_value(); })) {
    listener_.reset();
    strangers_.clear();
  }
}

void AgentPool::check_launcher() {
  for (Child& child : launchers_) {
    const auto status = child.wait_for(0);
    if (!status) continue;
    throw Failure(fmt::format("{} {} before all ranks had started{}", launcher_, status->describe(),
                              quote_launcher(log_.read(log_begin_, kQuotedLogBytes))));
  }
}

void AgentPool::print(int agent, std::string_view text) {
  std::string marked;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find_first_of("\r\n"), text.size() - 1) + 1;
    if (agent > 0) marked += fmt::format("{}{}] ", kRankMark, agent);
    marked += text.substr(0, length);
    text.remove_prefix(length);
  }
  if (!marked.ends_with('\n') && !marked.ends_with('\r')) marked += '\n';
  log_.write(marked);
}

std::vector<AgentPool::Message> AgentPool::receive(double seconds) {
  std::vector<Link*> links;
  links.reserve(strangers_.size() + agents_.size());
  for (Link& link : strangers_) links.push_back(&link);
  for (Agent& agent : agents_) {
    if (agent.link) links.push_back(&*agent.link);
  }
  wait_for_input(links, listener_ ? &*listener_ : nullptr, seconds);
  if (listener_) admit();
  if (listener_) check_launcher();

  std::vector<Message> messages;
  for (int number = 0; number < std::ssize(agents_); ++number) {
    Agent& agent = agents_[number];
    if (!agent.link) continue;
    for (Json& message : agent.link->receive()) {
      agent.last_heard = steady_time();
      if (message.contains("output")) {
        print(number, message["output"].get_ref<const std::string&>());
      } else if (!message.contains("alive")) {
        messages.push_back({number, message.begin().key(), std::move(*message.begin())});
      }
    }
    if (agent.link->is_closed() || steady_time() > agent.last_heard + kLongestSilence) {
      agent.link.reset();
      messages.push_back({number, "lost"});
    }
  }
  return messages;
}

void AgentPool::send(int agent, const char* kind, const Json& body) {
  if (auto& link = agents_[agent].link) link->send({{kind, body}});
}

void AgentPool::send_to_all(const char* kind, const Json& body) {
  for (int agent = 0; agent < std::ssize(agents_); ++agent) send(agent, kind, body);
}

}  // namespace trawl::runner
