#include "worker/runner/process/signals.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace trawl::runner {
namespace {

std::atomic<bool> terminated = false;
std::atomic<bool> warned = false;

void note_signal(int signal) { (signal == SIGCONT ? warned : terminated) = true; }

}  // namespace

void watch_for_termination() {
  struct sigaction action {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  for (int signal : {SIGTERM, SIGINT, SIGHUP, SIGCONT}) ::sigaction(signal, &action, nullptr);
}

bool termination_requested() { return terminated; }

bool take_termination_warning() { return warned.exchange(false); }

}  // namespace trawl::runner
