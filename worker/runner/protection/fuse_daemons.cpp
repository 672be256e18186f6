#include "worker/runner/protection/fuse_daemons.h"

#include <fmt/format.h>

#include "common/os/files.h"
#include "worker/runner/protection/call.h"
#include "worker/runner/protection/system_calls.h"

namespace trawl::protection {
namespace {

constexpr const char* kFuseDevice = "/dev/fuse";

bool changes_no_file(const Call& call) {
  const SystemCall* kind = find_system_call(call.number());
  if (kind == nullptr) return false;
  if (kind->action != Action::kOpen && kind->action != Action::kOpenWithRules)
    return kind->action == Action::kRead || kind->action == Action::kStat || kind->action == Action::kList;
  // A daemon opens the device again for each of its threads.
  return (flags_of(call, *kind) & kWritingFlags) == 0 || call.text(kind->first.path) == kFuseDevice;
}

}  // namespace

void FuseDaemons::note_open(const std::string& path) { opens_ += path == kFuseDevice ? 1 : 0; }

bool FuseDaemons::is_daemon(pid_t thread) {
  if (const int opens = opens_; std::exchange(opens_known_, opens) != opens) known_.clear();
  const auto [known, is_new] = known_.emplace(thread, false);
  if (!is_new) return known->second;
  std::error_code closed;
  for (const auto& link : fs::directory_iterator(fmt::format("/proc/{}/fd", thread), closed))
    known->second = known->second || fs::read_symlink(link, closed) == kFuseDevice;
  return known->second;
}

bool FuseDaemons::may_pass(pid_t thread) {
  try {
    Thread caller{.id = thread};
    return is_used() && is_daemon(thread) && changes_no_file(Call(caller));
  } catch (const std::system_error&) {
    return false;
  }
}

}  // namespace trawl::protection
