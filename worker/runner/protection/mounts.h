// A container may show a folder under another name. The trial's changes are kept under the name that the
// folder has outside, so that both sides see them.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace trawl::protection {

// From a mount point inside to the same folder outside. The root is the empty text.
using OutsideNames = std::map<std::string, std::string>;

class Mounts {
 public:
  // Until a process has mounted something, every path means the same to it as to the tracer.
  void note_container() { has_container_ = true; }
  void forget() { known_.clear(); }
  // Null if the trial has no container.
  const OutsideNames* outside_names(pid_t process);

 private:
  bool has_container_ = false;
  std::map<pid_t, OutsideNames> known_;
};

// The other way round, through the nearest mount.
std::string name_inside(const std::string& outside, const OutsideNames& names);

// Whether the tracer has that file system too.
bool is_mounted_outside(dev_t device);

}  // namespace trawl::protection
