#include "orchestrator/control/interruption.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>

namespace trawl::control {
namespace {

std::atomic<bool> interruption_noted = false;

void say_in_handler(std::string_view text) { std::ignore = ::write(STDERR_FILENO, text.data(), text.size()); }

void handle_interruptions(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  // Ctrl-C also ends a `tee` that trawl prints to.
  for (int signal : {SIGINT, SIGHUP, SIGTERM, SIGPIPE}) {
    struct sigaction before {};
    // Under nohup it must stay ignored.
    if (::sigaction(signal, nullptr, &before) == 0 && before.sa_handler != SIG_IGN)
      ::sigaction(signal, &action, nullptr);
  }
}

}  // namespace

void exit_on_interruption() {
  handle_interruptions([](int) {
    say_in_handler("\ntrawl: interrupted, so nothing was submitted\n");
    ::_exit(kInterruptedStatus);
  });
}

void defer_interruptions() {
  handle_interruptions([](int signal) {
    if (interruption_noted.exchange(true) && signal == SIGINT)
      say_in_handler("\ntrawl: waiting for the scheduler to answer, so that no job is lost\n");
  });
}

bool was_interrupted() { return interruption_noted; }

}  // namespace trawl::control
