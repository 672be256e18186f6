#include "worker/runner/protection/tracer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <future>

#include "common/error.h"
#include "common/os/processes.h"
#include "common/protocol.h"
#include "worker/runner/protection/command_process.h"
#include "worker/runner/protection/file_calls.h"
#include "worker/runner/protection/system_calls.h"

namespace trawl::protection {
namespace {

constexpr long kTraceOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL |
                               PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                               PTRACE_O_TRACEVFORK;
constexpr int kEndOfCall = SIGTRAP | 0x80;
constexpr std::chrono::microseconds kFusePoll{200};
constexpr std::array kStopSignals = {SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
// A warm process changes tracers through truncate() of these names, with a process id for the length.
constexpr std::string_view kLeavePath = "/dev/trawl/leave", kAdoptPath = "/dev/trawl/adopt";

// A child waits at it until its parent has become its tracer.
class Gate {
 public:
  Gate() { checked(::pipe2(ends_.data(), O_CLOEXEC)); }

  void wait() const {
    ::close(ends_[1]);
    char nothing = 0;
    std::ignore = ::read(ends_[0], &nothing, 1);
  }
  void open() const {
    for (const int end : ends_) ::close(end);
  }

 private:
  std::array<int, 2> ends_{};
};

struct Stop {
  pid_t thread = 0;
  int signal = 0;
  int event = 0;
};

std::optional<Stop> take_stop(idtype_t kind, pid_t id) {
  siginfo_t stop{};
  if (::waitid(kind, id, &stop, WSTOPPED | WNOHANG | __WALL) != 0 || stop.si_pid == 0) return std::nullopt;
  return Stop{stop.si_pid, stop.si_status & 0xff, stop.si_status >> 8};
}

class Tracer {
 public:
  explicit Tracer(const Policy& policy)
      : outcome_(environment_variable(protocol::kEventsVariable).value_or("")), calls_(policy, outcome_) {}

  ExitStatus follow(pid_t command) {
    while (true) {
      for (; !postponed_.empty(); postponed_.pop_front()) resume(postponed_.front());
      // A first look, which leaves an ended process in /proc.
      siginfo_t next{};
      checked(::waitid(P_ALL, 0, &next, WEXITED | WNOWAIT | __WALL));
      const pid_t id = next.si_pid;
      if (next.si_code == CLD_TRAPPED || next.si_code == CLD_STOPPED) {
        if (const auto stop = take_stop(P_PID, id)) resume(*stop);
        continue;
      }
      const ExitStatus end = next.si_code == CLD_EXITED ? ExitStatus{.code = next.si_status}
                                                        : ExitStatus{.signal = next.si_status};
      const bool ends_trial = thread(id).process == id && (outcome_.note_exit(id, end) || id == command);
      ::waitpid(id, nullptr, __WALL);
      threads_.erase(id);
      if (ends_trial) return outcome_.conclude(end);
    }
  }

 private:
  Thread& thread(pid_t id) {
    Thread& known = threads_[id];
    if (known.id == 0) {
      known.id = id;
      known.process =
          static_cast<pid_t>(proc_figure(fmt::format("/proc/{}/status", id), "Tgid:").value_or(id));
    }
    return known;
  }

  void resume(const Stop& stop) {
    const auto [id, signal, event] = stop;
    __ptrace_request request = PTRACE_CONT;
    try {
      if (event == PTRACE_EVENT_SECCOMP) {
        if (!calls_.fuse().may_pass(id)) request = begin_call(thread(id));
      } else if (signal == kEndOfCall) {
        thread(id).end_call();
      } else if (event == PTRACE_EVENT_EXEC) {
        forget_old_program(id);
      } else if (event == PTRACE_EVENT_STOP && is_one_of(signal, kStopSignals)) {
        request = PTRACE_LISTEN;
      }
    } catch (const std::system_error&) {
      // It was killed meanwhile. If not, its call must not run as it stands.
      ::kill(id, SIGKILL);
    }
    if (request == PTRACE_DETACH) threads_.erase(id);
    const bool is_real_signal = event == 0 && signal != kEndOfCall;
    ::ptrace(request, id, nullptr, is_real_signal ? static_cast<long>(signal) : 0L);
  }

  // Returns how to resume it.
  __ptrace_request begin_call(Thread& caller) {
    Call call(caller);
    try {
      const std::string truncated = call.number() == SYS_truncate ? call.text(0) : "";
      // It keeps its filter, so each call that names a file fails until another tracer has it.
      if (truncated == kLeavePath) return PTRACE_DETACH;
      if (truncated == kAdoptPath) {
        checked(::ptrace(PTRACE_SEIZE, call.integer(1), nullptr, kTraceOptions));
        outcome_.note_stand_in(call.integer(1), caller.process);
        call.answer(0);
      } else {
        calls_.fuse().is_used() ? handle_beside_fuse(call) : calls_.handle(call);
      }
    } catch (const std::system_error& error) {
      call.answer(-error.code().value());
    } catch (const std::runtime_error& not_run) {
      outcome_.note_refusal(not_run.what());
      call.answer(-EPERM);
    }
    return call.commit() ? PTRACE_SYSCALL : PTRACE_CONT;
  }

  // Apptainer mounts its image through FUSE. A look at a file there waits for a daemon that is traced too,
  // and so must be let past its own stops meanwhile.
  void handle_beside_fuse(Call& call) {
    auto handled = std::async(std::launch::async, [&] { calls_.handle(call); });
    while (handled.wait_for(kFusePoll) != std::future_status::ready) {
      while (const auto stop = take_stop(P_ALL, 0)) {
        if (stop->event != PTRACE_EVENT_SECCOMP && stop->event != PTRACE_EVENT_EXEC) {
          resume(*stop);
        } else if (stop->event == PTRACE_EVENT_SECCOMP && calls_.fuse().may_pass(stop->thread)) {
          ::ptrace(PTRACE_CONT, stop->thread, nullptr, 0L);
        } else {
          postponed_.push_back(*stop);
        }
      }
    }
    handled.get();
  }

  // A thread that starts a program takes its process's id, and has none of its old memory.
  void forget_old_program(pid_t id) {
    unsigned long former = 0;
    checked(::ptrace(PTRACE_GETEVENTMSG, id, nullptr, &former));
    threads_.erase(static_cast<pid_t>(former));
    threads_.erase(id);
  }

  Outcome outcome_;
  FileCalls calls_;
  std::map<pid_t, Thread> threads_;
  std::deque<Stop> postponed_;
};

}  // namespace

bool can_trace() {
  return works_in_child([] {
    const pid_t child = ::fork();
    if (child == 0) ::_exit(::pause());
    int known = 1, read = 0;
    const iovec here{&read, sizeof read}, there{&known, sizeof known};
    const bool works = child > 0 && ::ptrace(PTRACE_SEIZE, child, nullptr, kTraceOptions) == 0 &&
                       ::process_vm_readv(child, &here, 1, &there, 1, 0) > 0;
    if (child > 0 && ::kill(child, SIGKILL) == 0) ::waitpid(child, nullptr, 0);
    return works && send_file_calls_to_tracer();
  });
}

bool is_traced() {
  const int hints = ::open(kHintsPath, O_RDONLY | O_CLOEXEC);
  return hints >= 0 && ::close(hints) == 0;
}

ExitStatus run_traced(const Strings& command, const Policy& policy) {
  Tracer tracer(policy);
  const Gate gate;
  const pid_t child = start_command(command, [&] {
    gate.wait();
    if (!send_file_calls_to_tracer()) throw_system_error("protect", command[0]);
    if (!policy.start_in.empty() && ::chdir(policy.start_in.c_str()) != 0)
      throw_system_error("enter", policy.start_in);
  });
  if (::ptrace(PTRACE_SEIZE, child, nullptr, kTraceOptions) != 0) throw_system_error("protect", command[0]);
  gate.open();
  return tracer.follow(child);
}

}  // namespace trawl::protection
