// The trial's processes that serve a file system, as those do that mount an Apptainer image. The tracer must
// not look at a file for one of them, since that daemon may be the very one that has to answer.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <map>
#include <string>

namespace trawl::protection {

class FuseDaemons {
 public:
  // Any thread of the tracer may call this one.
  void note_open(const std::string& path);
  bool is_used() const { return opens_ > 0; }
  // Whether a thread that has stopped in a system call is such a daemon's, and the call can change no file.
  bool may_pass(pid_t thread);

 private:
  bool is_daemon(pid_t thread);

  std::atomic<int> opens_ = 0;
  // By thread, as found since the device was last opened.
  std::map<pid_t, bool> known_;
  int opens_known_ = 0;
};

}  // namespace trawl::protection
