#include "worker/runner/job/shared_files.h"

#include <fcntl.h>

#include "common/os/clock.h"
#include "common/text/units.h"
#include "worker/runner/process/signals.h"

namespace trawl::runner {
namespace {

constexpr double kSyncInterval = 1;
constexpr double kPauseAfterFault = 0.5;
// A program can print faster than the store takes it, and must be watched meanwhile.
constexpr std::int64_t kMostPassedOnAtATick = 16 * kMebibyte;

}  // namespace

void persist(double deadline, const std::function<void()>& write) {
  for (;; sleep_for(kPauseAfterFault)) {
    try {
      return write();
    } catch (const std::runtime_error&) {
      if (termination_requested() || steady_time() > deadline) throw;
    }
  }
}

SharedFiles::SharedFiles(const JobFolder& folder, int attempt, double deadline)
    : deadline_(deadline), node_log_(scratch_.path() / "log", O_RDWR | O_CREAT | O_APPEND) {
  persist(deadline_, [&] {
    journal_.emplace(folder.journal(attempt));
    log_.emplace(folder.trials_log(attempt), O_WRONLY | O_CREAT | O_APPEND);
  });
}

void SharedFiles::pass_on(std::int64_t log_end) {
  // The result matters more than the log, so it has the first claim on a disk that is filling up.
  journal_.value().flush();
  if (steady_time() >= next_sync_) {
    journal_.value().sync();
    next_sync_ = steady_time() + kSyncInterval;
  }
  do {
    log_.value().write(log_unwritten_);
    log_unwritten_ = node_log_.read(log_bytes_read_, std::min(kMebibyte, log_end - log_bytes_read_));
    log_bytes_read_ += std::ssize(log_unwritten_);
  } while (!log_unwritten_.empty());
}

void SharedFiles::record(const Json& record) {
  journal_.value().append(record);
  persist(deadline_, [&] { pass_on(node_log_.size()); });
}

void SharedFiles::cut_log(std::int64_t size) {
  if (node_log_.size() <= size) return;
  fs::resize_file(node_log_.path(), std::max(size, log_bytes_read_));
  std::string note = "\n[trawl: the rest is past the limit of a trial's output]\n";
  node_log_.write(note);
}

void SharedFiles::make_durable() {
  persist(deadline_, [&] { journal_.value().sync(); });
}

void SharedFiles::tick() {
  try {
    pass_on(log_bytes_read_ + kMostPassedOnAtATick);
  } catch (const std::runtime_error&) {
    // The next record waits for it.
  }
}

}  // namespace trawl::runner
