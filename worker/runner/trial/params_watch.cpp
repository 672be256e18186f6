#include "worker/runner/trial/params_watch.h"

#include <sys/inotify.h>
#include <unistd.h>

namespace trawl::runner {
namespace {

// Kept open, since closing one takes longer than a short trial does. A watch goes with its file.
int file_notifier() {
  static const int descriptor = ::inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
  return descriptor;
}

}  // namespace

ParamsWatch::ParamsWatch(const fs::path& file)
    : watch_(::inotify_add_watch(file_notifier(), file.c_str(), IN_OPEN | IN_ONESHOT)) {}

std::optional<bool> ParamsWatch::was_opened() {
  if (watch_ < 0) return std::nullopt;
  // The events of a file, unlike a folder's, have no name after them.
  for (inotify_event event{}; ::read(file_notifier(), &event, sizeof event) > 0;)
    was_opened_ = was_opened_ || (event.wd == watch_ && (event.mask & IN_OPEN) != 0);
  return was_opened_;
}

}  // namespace trawl::runner
