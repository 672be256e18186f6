#include "worker/runner/protection/command_process.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace trawl::protection {
namespace {

constexpr std::size_t kSearchedLog = 8192;

volatile std::sig_atomic_t command_group = 0;

void pass_on_signal(int signal) { ::kill(-command_group, signal); }

}  // namespace

pid_t start_command(Strings arguments, const std::function<void()>& prepare) {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  const pid_t child = ::fork();
  if (child < 0) throw_system_error("run", arguments.at(0));
  // Both do this, since either may come first.
  ::setpgid(child, child);
  if (child == 0) {
    try {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      prepare();
      become_program(std::move(arguments));
    } catch (const std::exception& error) {
      fmt::print(stderr, "trawl: {}\n", error.what());
      ::_exit(kCannotStart);
    }
  }
  command_group = child;
  struct sigaction action {};
  action.sa_handler = pass_on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2})
    ::sigaction(signal, &action, nullptr);
  return child;
}

std::int64_t size_of_log() { return ::lseek(STDERR_FILENO, 0, SEEK_END); }

Strings end_of_log() {
  std::string end(kSearchedLog, '\0');
  const off_t from = std::max<off_t>(0, size_of_log() - std::ssize(end));
  end.resize(std::max<ssize_t>(0, ::pread(STDERR_FILENO, end.data(), end.size(), from)));
  return lines_of(end);
}

void end_like(const ExitStatus& status) {
  if (status.signal != 0) {
    std::signal(status.signal, SIG_DFL);
    ::raise(status.signal);
  }
  ::_exit(status.signal != 0 ? 128 + status.signal : status.code);
}

bool works_in_child(const std::function<bool()>& attempt) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(attempt() ? 0 : 1);
  int status = 1;
  return child > 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace trawl::protection
