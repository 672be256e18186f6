#include "worker/runner/protection/view.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>

#include <sys/vfs.h>
#include <unistd.h>

#include <memory>

#include "common/os/processes.h"
#include "worker/runner/protection/errors.h"

namespace trawl::protection {
namespace {

constexpr int kMostLinks = 40;

std::string link_text(const std::string& link) {
  std::error_code gone;
  return fs::read_symlink(link, gone);
}

// The next to take is the last.
void push_names(const std::string& path, Strings& names) {
  const Strings parts = split(path, '/');
  std::copy_if(parts.rbegin(), parts.rend(), std::back_inserter(names),
               [](const std::string& part) { return !part.empty(); });
}

// The mode of a link in /proc/PID/fd says how the file was opened.
bool allows_writing(const std::string& descriptor_link) {
  struct stat status {};
  return ::lstat(descriptor_link.c_str(), &status) == 0 && (status.st_mode & S_IWUSR) != 0;
}

void add_names(const std::string& folder, std::map<std::string, ListedName>& names) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.c_str()), ::closedir);
  if (!stream) fail_with(errno);
  while (const dirent* entry = ::readdir(stream.get()))
    names[entry->d_name] = {entry->d_name, entry->d_ino, entry->d_type};
}

}  // namespace

View::View(const Changes& changes, const Policy& policy, pid_t thread, pid_t process,
           const OutsideNames* outside_names)
    : changes_(changes),
      policy_(policy),
      process_(process),
      outside_names_(outside_names),
      proc_("/proc/" + std::to_string(thread)),
      root_(outside_names != nullptr ? proc_ + "/root" : "") {}

std::string View::for_tracer(const std::string& real) const {
  // A container may number its processes in its own way, and these numbers are the tracer's.
  return real.starts_with("/proc/") ? real : root_ + (real.empty() ? "/" : real);
}

std::string View::for_tracer(const Entry& entry) const {
  return entry.is_copy() ? changes_.copy_of(entry.path) : for_tracer(entry.real.value_or(entry.path));
}

std::string View::location(const Entry& entry) const {
  const std::string path = entry.is_copy() ? changes_.copy_of(entry.path) : entry.real.value_or(entry.path);
  return path.empty() ? "/" : path;
}

std::string View::link_of(int descriptor) const {
  return descriptor == AT_FDCWD ? proc_ + "/cwd" : fmt::format("{}/fd/{}", proc_, descriptor);
}

std::string View::read_proc_link(const std::string& link) const {
  std::string path = link_text(link);
  if (root_.empty()) return path;
  const std::string root = link_text(root_);
  return root.size() > 1 && is_within(path, root) ? path.substr(root.size()) + "/" : path;
}

std::string View::path_of(int descriptor) const {
  const std::string real = read_proc_link(link_of(descriptor));
  if (!real.starts_with('/')) fail_with(real.empty() ? EBADF : ENOTDIR);
  std::string seen = changes_.as_seen(real);
  if (outside_names_ != nullptr && is_within(real, changes_.copies()))
    seen = name_inside(seen, *outside_names_);
  return seen.empty() ? "/" : seen;
}

bool View::is_open_for_writing(int descriptor) const {
  return descriptor != AT_FDCWD && allows_writing(link_of(descriptor));
}

bool View::is_open_on_copy(int descriptor) const {
  return is_within(read_proc_link(link_of(descriptor)), changes_.copies());
}

std::int64_t View::position_of(int descriptor) const {
  return proc_figure(fmt::format("{}/fdinfo/{}", proc_, descriptor), "pos:").value_or(0);
}

bool View::is_private(dev_t device, const std::string& real) const {
  struct statfs system {};
  return !root_.empty() && ::statfs(for_tracer(real).c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC &&
         !is_mounted_outside(device);
}

Entry View::root() const {
  Entry root{.real = "", .real_mode = S_IFDIR, .copy_mode = S_IFDIR};
  if (root_.empty()) return root;
  struct stat status {};
  checked(::stat(root_.c_str(), &status));
  root.device = status.st_dev;
  if (outside_names_->contains("")) root.path = outside_names_->at("");
  return root;
}

Entry View::step(const Entry& folder, const std::string& name) const {
  Entry entry{.path = folder.path + "/" + name, .is_moved = folder.is_moved, .device = folder.device};
  if (S_ISDIR(folder.real_mode)) entry.real_parent = folder.real;
  if (folder.real) entry.real = *folder.real + "/" + name;
  const bool is_mount_point =
      outside_names_ != nullptr && !entry.is_moved && entry.real && outside_names_->contains(*entry.real);
  if (is_mount_point) entry.path = outside_names_->at(*entry.real);
  if (const auto moved = changes_.moved_to(entry.path)) {
    entry.real = moved->empty() ? std::nullopt : moved;
    entry.is_moved = true;
  } else if (entry.is_moved && is_one_of(entry.path, policy_.writable)) {
    // It stays where the user expects it, whatever the trial has done to the folders above.
    entry.real = entry.path;
    entry.is_moved = false;
  }
  struct stat status {};
  if ((folder.copy_mode != 0 || is_mount_point) &&
      ::lstat(changes_.copy_of(entry.path).c_str(), &status) == 0)
    entry.copy_mode = status.st_mode;
  if (entry.real && ::lstat(for_tracer(*entry.real).c_str(), &status) == 0) {
    entry.real_mode = status.st_mode;
    entry.device = status.st_dev;
  } else if (entry.real && errno != ENOENT && errno != ENOTDIR) {
    entry.error = errno;
  }
  entry.is_detour = entry.is_copy() || entry.is_moved;
  return entry;
}

std::optional<std::string> View::target_of(const Entry& link) const {
  if (!link.path.starts_with("/proc/")) return link_text(for_tracer(link));
  if (link.path == "/proc/self") return std::to_string(process_);
  if (link.path == "/proc/thread-self") return proc_;
  if (!contains(link.path.substr(std::size("/proc")), "/")) return link_text(link.path);
  const std::string target = read_proc_link(link.path);
  const bool is_written = contains(link.path, "/fd/") && allows_writing(link.path);
  if (is_written || !target.starts_with('/') || target.ends_with(" (deleted)")) return std::nullopt;
  return target;
}

Entry View::find(const std::string& absolute_path) const { return find(AT_FDCWD, absolute_path, true); }

Entry View::find(int folder, const std::string& path, bool follows_link) const {
  if (path.empty()) return {.error = ENOENT};
  Strings names;
  push_names(path, names);
  if (!path.starts_with('/')) push_names(path_of(folder), names);
  std::vector<Entry> way = {root()};
  bool is_detour = false;
  const auto end_with = [&](int error) { return Entry{.is_detour = is_detour, .error = error}; };
  int links = 0;
  while (!names.empty()) {
    const std::string name = std::move(names.back());
    names.pop_back();
    if (!way.back().is_folder()) return end_with(way.back().exists() ? ENOTDIR : ENOENT);
    if (name == ".." && way.size() > 1) way.pop_back();
    if (name == "." || name == "..") continue;
    Entry entry = step(way.back(), name);
    is_detour = is_detour || entry.is_detour;
    if (entry.error != 0) return end_with(entry.error);
    if (entry.path == changes_.copies()) {
      // The trial can come upon the name of a copy, in /proc/self/exe for one.
      way.resize(1);
      is_detour = true;
    } else if (!S_ISLNK(entry.mode()) || (names.empty() && !follows_link)) {
      way.push_back(std::move(entry));
    } else if (const auto target = target_of(entry)) {
      if (++links > kMostLinks) return end_with(ELOOP);
      push_names(*target, names);
      if (target->starts_with('/')) way.resize(1);
    } else {
      entry.is_open_file = true;
      way.push_back(std::move(entry));
    }
  }
  if (path.ends_with('/') && way.back().exists() && !way.back().is_folder()) return end_with(ENOTDIR);
  way.back().is_detour = is_detour;
  way.back().passed_link = links > 0;
  return way.back();
}

bool View::has_changes_in(const std::string& folder) const {
  // Each change to a folder makes a copy of it, if only an empty one.
  return ::access(changes_.copy_of(root_.empty() ? folder : find(folder).path).c_str(), F_OK) == 0;
}

std::vector<ListedName> View::list(const Entry& folder) const {
  std::map<std::string, ListedName> names;
  if (folder.real && S_ISDIR(folder.real_mode)) add_names(for_tracer(*folder.real), names);
  for (const std::string& name : changes_.moved_names_in(folder.path)) {
    names.erase(name);
    if (const Entry moved = step(folder, name); moved.exists())
      names[name] = {.name = name, .type = static_cast<unsigned char>(IFTODT(moved.mode()))};
  }
  if (folder.copy_mode != 0) add_names(changes_.copy_of(folder.path), names);
  std::vector<ListedName> listed;
  listed.reserve(names.size());
  for (auto& [name, entry] : names) listed.push_back(std::move(entry));
  return listed;
}

}  // namespace trawl::protection
