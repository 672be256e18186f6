// The file system as one thread of the trial sees it: the real one, through the thread's own root and
// descriptors, with the trial's changes laid over it.
#pragma once

#include <sys/stat.h>

#include "worker/runner/protection/changes.h"
#include "worker/runner/protection/mounts.h"
#include "worker/runner/protection/policy.h"

namespace trawl::protection {

// What a path leads to.
struct Entry {
  // The trial's name for it, outside any container: absolute, without links, and empty for the root.
  std::string path;
  // The real file that stands behind that name, or that would if it existed. Nothing once it has been
  // removed.
  std::optional<std::string> real;
  // It, or a folder above it, has been removed or renamed.
  bool is_moved = false;
  // These are 0 if there is no such file.
  mode_t real_mode = 0;
  mode_t copy_mode = 0;
  // Of the real file, or else of its folder.
  dev_t device = 0;
  // The real folder that holds it, if there is one.
  std::optional<std::string> real_parent;
  // The way here passed something that the trial has changed, so the kernel would not find it alone.
  bool is_detour = false;
  bool passed_link = false;
  // It is a link in /proc to a pipe, a deleted file, or a file that the trial already has open for writing.
  bool is_open_file = false;
  // Why the way ended early, as errno.
  int error = 0;

  mode_t mode() const { return copy_mode != 0 ? copy_mode : real_mode; }
  bool exists() const { return error == 0 && mode() != 0; }
  bool is_folder() const { return S_ISDIR(mode()); }
  // A folder that has a copy is still opened in its real place, and only its listing is put together.
  bool is_copy() const { return copy_mode != 0 && !(S_ISDIR(copy_mode) && S_ISDIR(real_mode)); }
  std::string name() const { return path.substr(path.rfind('/') + 1); }
};

struct ListedName {
  std::string name;
  ino_t inode = 1;
  unsigned char type = 0;
};

class View {
 public:
  View(const Changes& changes, const Policy& policy, pid_t thread, pid_t process,
       const OutsideNames* outside_names);

  // A relative path starts at the descriptor `folder`, which may be AT_FDCWD.
  Entry find(int folder, const std::string& path, bool follows_link) const;
  Entry find(const std::string& absolute_path) const;
  // The trial's name for what a descriptor, or AT_FDCWD, is open on.
  std::string path_of(int descriptor) const;
  bool is_open_for_writing(int descriptor) const;
  bool is_open_on_copy(int descriptor) const;
  // How far a descriptor has been read.
  std::int64_t position_of(int descriptor) const;
  // For the result of path_of().
  bool has_changes_in(const std::string& folder) const;
  std::vector<ListedName> list(const Entry& folder) const;

  // The path under which the thread reaches what exists.
  std::string location(const Entry& entry) const;
  // The same, and any real path of the thread's, for the tracer.
  std::string for_tracer(const Entry& entry) const;
  std::string for_tracer(const std::string& real) const;
  // True for a file system that a container has made for itself.
  bool is_private(dev_t device, const std::string& real) const;

 private:
  Entry root() const;
  Entry step(const Entry& folder, const std::string& name) const;
  std::string link_of(int descriptor) const;
  std::string read_proc_link(const std::string& link) const;
  // Nothing for a link that only the kernel can follow.
  std::optional<std::string> target_of(const Entry& link) const;

  const Changes& changes_;
  const Policy& policy_;
  const pid_t process_;
  const OutsideNames* outside_names_;
  const std::string proc_;
  // What goes before its paths to make them the tracer's. Going through /proc doubles the cost of a look-up.
  const std::string root_;
};

}  // namespace trawl::protection
