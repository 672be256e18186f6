#include "worker/runner/ranks/agent.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/os/processes.h"
#include "worker/runner/process/local_process.h"
#include "worker/runner/process/signals.h"
#include "worker/runner/ranks/binding.h"
#include "worker/runner/ranks/launchers.h"
#include "worker/runner/ranks/link.h"
#include "worker/runner/ranks/node_setup.h"
#include "worker/runner/staging/page_cache.h"

namespace trawl::runner {
namespace {

constexpr double kAgentPoll = 0.05;
constexpr double kAgentTick = 1;
// With more than this waiting to be sent, what the rank writes stays in its files.
constexpr std::size_t kMostUnsent = 4 << 20;

class Agent {
 public:
  Agent(const Invitation& invitation, const fs::path& scratch)
      : rank_(number_from_launcher(invitation.rank_variables)),
        scratch_(scratch),
        log_(scratch / "log", O_RDWR | O_CREAT | O_APPEND),
        output_(log_.path(), "\r\n"),
        link_(connect_to(invitation.addresses, invitation.port)) {
    send("hello",
         Hello{invitation.secret, rank_, host_name(), node_name(), rank_ == 0 ? Listener(true).port() : 0});
  }

  void serve() {
    while (keep_going()) {
      for (const Json& message : std::exchange(orders_, {})) obey(message.begin().key(), *message.begin());
      if (process_ && !has_reported_exit_) {
        watch_process();
      } else if (orders_.empty()) {
        wait_for_input({&link_}, nullptr, link_.unsent_bytes() > 0 ? kAgentPoll / 10 : kAgentTick);
      }
    }
    if (process_ && !has_reported_exit_) {
      // It may have died just now, and be the very reason why the launcher ends the rest.
      process_->terminate(0);
      report_exit(true);
    }
    std::error_code removed_by_another;
    fs::remove_all(node_folder_, removed_by_another);
  }

 private:
  void send(const char* kind, const Json& body) { link_.send({{kind, body}}); }

  bool pass_output(bool is_over) {
    if (log_.size() > kLargestLog) return false;
    const std::string text = output_.read(is_over);
    if (!text.empty()) send("output", text);
    return !text.empty();
  }

  bool keep_going() {
    std::ranges::move(link_.receive(), std::back_inserter(orders_));
    if (link_.unsent_bytes() < kMostUnsent) pass_output(false);
    if (steady_time() >= next_tick_) {
      next_tick_ = steady_time() + kAgentTick / 2;
      send("alive", true);
      if (const auto error = process_ ? process_->check_memory() : std::nullopt)
        send("out_of_memory", error->cause);
    }
    return !link_.is_closed() && !termination_requested();
  }

  void obey(const std::string& kind, const Json& body) {
    if (kind == "rank") start(body);
    if (kind == "setup") {
      const Json outcome = set_up_node(body, log_, [this] { return keep_going(); });
      while (pass_output(true)) {
      }
      send("done", outcome);
    }
    if (!process_) return;
    if (kind == "stop") process_->ask_to_stop(body);
    if (kind == "new_epoch" && cache_) cache_->evict();
    if (kind == "terminate") process_->terminate(body);
    if (kind == "dismiss") {
      const double now = steady_time();
      Usage usage = process_->dismiss({now - body[0].get<double>(), now - body[1].get<double>()})[0];
      usage.rank = rank_;
      usage.has_fewer_cpus = has_fewer_cpus_;
      for (CardInUse& card : usage.cards) card.rank = rank_;
      send("usage", usage);
    }
  }

  void start(const RankOrder& order) {
    Environment environment = current_environment();
    environment.erase(kInvitationVariable);
    for (const auto& [name, value] : order.variables) environment[name] = value;
    if (!order.devices.empty()) environment.emplace("CUDA_VISIBLE_DEVICES", order.devices);
    if (!fs::exists(environment_variable("TMPDIR").value_or("/"))) environment.erase("TMPDIR");
    try {
      const Binding binding = bind_rank(order);
      has_fewer_cpus_ = binding.has_fewer_cpus;
      if (!order.evicted.empty()) cache_.emplace(order.evicted, [this] { return keep_going(); });
      fs::create_directory(scratch_ / "trial");
      node_folder_ = scratch_.parent_path() / order.node_folder;
      if (::mkdir(node_folder_.c_str(), 0700) != 0 && errno != EEXIST)
        throw_system_error("create", node_folder_);
      process_.emplace(order.launch, environment, ProtocolFiles{scratch_ / "trial", node_folder_},
                       Placement{binding.cpus, order.local_rank, order.local_ranks}, log_);
    } catch (const std::runtime_error& error) {
      send("exit", Exit{.rank = rank_, .code = kCannotStart, .end_of_log = error.what()});
    }
  }

  // Whatever a rank's own children call themselves, they report for it.
  bool pass_events() {
    return process_->pass_events([&](int /*rank*/, const std::string& lines) { send("events", lines); });
  }

  void watch_process() {
    if (process_->wait_for(has_backlog_ ? 0 : kAgentPoll)) return report_exit(false);
    has_backlog_ = link_.unsent_bytes() < kMostUnsent && pass_events();
  }

  void report_exit(bool is_forced) {
    while (pass_events() || pass_output(true)) {
    }
    Exit exit = process_->exits().at(0);
    exit.rank = rank_;
    // Some programs answer the scheduler's signal by exiting 0.
    exit.was_lost =
        (is_forced && std::exchange(exit.was_ended, false)) || (!is_forced && termination_requested());
    send("exit", exit);
    has_reported_exit_ = true;
  }

  const int rank_;
  const fs::path scratch_;
  fs::path node_folder_;
  File log_;
  FileTail output_;
  Link link_;
  std::vector<Json> orders_;
  std::optional<PageCache> cache_;
  std::optional<LocalProcess> process_;
  double next_tick_ = 0;
  bool has_fewer_cpus_ = false;
  bool has_backlog_ = false;
  bool has_reported_exit_ = false;
};

// The first node's TMPDIR may be a folder that only it has.
fs::path folder_for_scratch() {
  std::error_code absent;
  const fs::path folder = fs::temp_directory_path(absent);
  return absent ? "/tmp" : folder;
}

}  // namespace

int run_agent() {
  const auto text = environment_variable(kInvitationVariable);
  if (!text)
    throw Failure(std::string("the launcher did not pass on the environment, and with it $") +
                  kInvitationVariable);
  const Invitation invitation = Json::parse(*text);
  const TemporaryFolder scratch(folder_for_scratch());
  watch_for_termination();
  adopt_orphans();
  // Launchers kill a task's process group outright, which would orphan the rank's children. So the work is
  // done by a child in a session of its own, and whichever of the two outlives the other clears up.
  const pid_t guard = ::getpid();
  const pid_t worker = ::fork();
  if (worker < 0) throw_system_error("start", "an agent");
  if (worker == 0) {
    ::setsid();
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    adopt_orphans();
    if (::getppid() == guard) Agent(invitation, scratch.path()).serve();
    kill_descendants();
    return 0;
  }
  int status = 0;
  sigset_t awaited;
  ::sigemptyset(&awaited);
  for (int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) ::sigaddset(&awaited, signal);
  ::sigprocmask(SIG_BLOCK, &awaited, nullptr);
  if (termination_requested()) ::kill(worker, SIGTERM);
  while (::waitpid(worker, &status, WNOHANG) == 0) {
    if (const int signal = ::sigwaitinfo(&awaited, nullptr); signal > 0 && signal != SIGCHLD)
      ::kill(worker, SIGTERM);
  }
  kill_descendants();
  return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

}  // namespace trawl::runner
