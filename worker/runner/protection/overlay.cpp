#include "worker/runner/protection/overlay.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/text/units.h"
#include "worker/runner/protection/errors.h"

namespace trawl::protection {
namespace {

constexpr std::int64_t kLargestCopy = 1024 * kMebibyte;
constexpr std::int64_t kBlockBytes = 512;
constexpr mode_t kPermissionBits = 0777;

struct stat status_of(const std::string& path) {
  struct stat status {};
  checked(::lstat(path.c_str(), &status));
  return status;
}

// LMDB makes files that are huge but mostly empty.
bool is_too_large_to_copy(const struct stat& status) {
  return std::min<std::int64_t>(status.st_size, status.st_blocks * kBlockBytes) > kLargestCopy;
}

void copy_content(const File& source, const File& target) {
  checked(::ftruncate(target.descriptor(), source.size()));
  for (off_t at = 0; (at = ::lseek(source.descriptor(), at, SEEK_DATA)) >= 0;) {
    const off_t end = checked(::lseek(source.descriptor(), at, SEEK_HOLE));
    checked(::lseek(target.descriptor(), at, SEEK_SET));
    while (at < end) {
      if (checked(::sendfile(target.descriptor(), source.descriptor(), &at, end - at)) == 0) return;
    }
  }
}

// Whole or not at all, also from one disk to another.
void copy_tree(const fs::path& from, const fs::path& to) {
  const TemporaryFolder draft(to.parent_path());
  fs::copy(from, draft.path() / "copy", fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  fs::rename(draft.path() / "copy", to);
}

// A lease to read is given only if nobody has the file open for writing.
bool is_being_written(const std::string& path) {
  return ::fcntl(File(path, O_RDONLY).descriptor(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

// The library is written then. Some file systems round times down to a second.
fs::file_time_type trial_start(const Policy& policy) {
  return fs::last_write_time(preload_file(policy)) - std::chrono::seconds(1);
}

}  // namespace

bool Overlay::is_in_cache(const Entry& entry) const {
  // Without its bytecode, each trial would compile all of PyTorch again.
  const bool is_bytecode = contains(entry.path, "-packages/") && contains(entry.path + "/", "/__pycache__/");
  return is_bytecode || is_within_any(entry.path, policy_.caches);
}

bool Overlay::is_writable(const Entry& entry) const {
  if (entry.is_open_file) return true;
  if (entry.is_copy() || entry.is_moved) return false;
  if (is_within_any(entry.path, policy_.writable)) return true;
  if (is_in_cache(entry)) {
    // Hugging Face carries on with a download that an earlier trial left unfinished.
    if (changes_.is_added(entry.path) || contains(entry.path + "/", ".incomplete/")) return true;
    // Its folder may be one that the trial has made, and a cache's own may be missing too.
    if (!entry.exists()) return entry.real_parent || is_one_of(entry.path, policy_.caches);
  }
  return view_.is_private(entry.device,
                          entry.exists() ? view_.location(entry) : entry.real_parent.value_or(""));
}

void Overlay::check_permission(const std::optional<std::string>& real) const {
  // A program may go elsewhere when it cannot write, and must do the same in a trial.
  if (real) checked(::access(view_.for_tracer(*real).c_str(), W_OK));
}

std::string Overlay::make_room(const Entry& entry, bool redirects) {
  const fs::path copy = changes_.copy_of(entry.path);
  fs::create_directories(copy.parent_path());
  changes_.hints().changed.add(entry.name());
  changes_.hints().changed_folders.add(copy.parent_path().filename().string());
  if (redirects) changes_.hints().redirected.add(entry.name());
  return copy;
}

std::string Overlay::to_create(const Entry& entry, bool is_link) {
  if (entry.error != 0) fail_with(entry.error);
  if (entry.exists()) fail_with(EEXIST);
  if (!is_writable(entry)) {
    check_permission(entry.real_parent);
    return make_room(entry, is_link);
  }
  if (!entry.real_parent) fs::create_directories(fs::path(view_.for_tracer(entry)).parent_path());
  if (is_in_cache(entry) && !changes_.is_added(entry.path)) changes_.note_added(entry.path);
  return view_.location(entry);
}

std::string Overlay::copy_up(const Entry& entry, bool keeps_content) {
  const std::string real = view_.for_tracer(entry);
  const struct stat status = status_of(real);
  if (keeps_content && is_too_large_to_copy(status)) {
    throw NotRun(fmt::format(
        "a trial may not change {}, and it is too large to copy. Open it read-only, or list it in "
        "workload.reporter.writable",
        entry.path));
  }
  ::unlink(changes_.draft().c_str());
  const File draft(changes_.draft(), O_WRONLY | O_CREAT | O_EXCL);
  if (keeps_content) copy_content(File(real, O_RDONLY), draft);
  const std::array times = {status.st_atim, status.st_mtim};
  checked(::futimens(draft.descriptor(), times.data()));
  // The copy is the user's own, whoever may write to the real file.
  const mode_t as_owner = ::access(real.c_str(), W_OK) == 0 ? S_IRUSR | S_IWUSR : S_IRUSR;
  checked(::fchmod(draft.descriptor(), (status.st_mode & kPermissionBits) | as_owner));
  std::string copy = make_room(entry);
  fs::rename(draft.path(), copy);
  return copy;
}

std::string Overlay::to_write(const Entry& entry, bool keeps_content) {
  if (entry.is_copy() || !S_ISREG(entry.mode()) || is_writable(entry)) return view_.location(entry);
  // The user's other jobs must see the locks of a cache that this trial adds to.
  if (is_in_cache(entry) && entry.path.ends_with(".lock") && status_of(view_.for_tracer(entry)).st_size == 0)
    return view_.location(entry);
  check_permission(entry.real);
  return copy_up(entry, keeps_content);
}

std::optional<std::string> Overlay::to_set_attributes(const Entry& entry, bool makes_executable) {
  if (entry.is_copy() || is_writable(entry)) return view_.location(entry);
  // Nothing else matters to the trial, and a chmod -R must not copy a whole data set.
  if (!makes_executable || !S_ISREG(entry.mode()) || (entry.mode() & S_IXUSR) != 0 ||
      is_too_large_to_copy(status_of(view_.for_tracer(entry))))
    return std::nullopt;
  return copy_up(entry, true);
}

std::string Overlay::to_hold_unnamed_file(const Entry& folder) {
  if (folder.is_copy() || is_writable(folder) || is_in_cache(folder)) return view_.location(folder);
  check_permission(folder.real);
  fs::create_directories(changes_.copy_of(folder.path));
  return changes_.copy_of(folder.path);
}

void Overlay::forget(const Entry& entry) {
  fs::remove_all(make_room(entry, S_ISLNK(entry.mode())));
  if (entry.real_mode != 0) changes_.note_removed(entry.path);
}

void Overlay::remove(const Entry& entry, bool as_folder) {
  if (entry.is_folder() != as_folder) fail_with(as_folder ? ENOTDIR : EISDIR);
  const auto is_child = [](const ListedName& listed) { return listed.name != "." && listed.name != ".."; };
  if (as_folder && std::ranges::any_of(view_.list(entry), is_child)) fail_with(ENOTEMPTY);
  check_permission(entry.real_parent);
  forget(entry);
}

void Overlay::move_to_writable(const Entry& from, const Entry& to) {
  // Programs answer this by copying each file themselves.
  if (from.is_folder() && (!from.is_copy() || changes_.has_moves_into(from.path))) fail_with(EXDEV);
  const std::string source = view_.for_tracer(from),
                    target = view_.for_tracer(to.exists() ? view_.location(to) : to_create(to));
  if (!from.is_copy() || ::rename(source.c_str(), target.c_str()) != 0) {
    if (from.is_copy() && S_ISREG(from.mode()) && is_being_written(source)) {
      throw NotRun(
          fmt::format("a trial may not move {} to {} while it is still writing it. List its folder in "
                      "workload.reporter.writable",
                      from.path, to.path));
    }
    copy_tree(source, target);
  }
  forget(from);
}

bool Overlay::is_made_by_trial(const Entry& entry) const {
  return changes_.is_added(entry.path) ||
         (S_ISREG(entry.mode()) && fs::last_write_time(view_.for_tracer(entry)) >= trial_start(policy_));
}

void Overlay::move_from_writable(const Entry& from, const Entry& to) {
  forget(to);
  copy_tree(view_.for_tracer(from), make_room(to, S_ISLNK(from.mode())));
  fs::remove_all(view_.for_tracer(from));
}

void Overlay::rename(const Entry& from, const Entry& to) {
  if (from.path == to.path) return;
  if (is_within(to.path, from.path)) fail_with(EINVAL);
  check_permission(from.real_parent);
  check_permission(to.real_parent);
  if (to.exists() && to.is_folder() != from.is_folder()) fail_with(to.is_folder() ? EISDIR : ENOTDIR);
  if (to.exists() && to.is_folder() && !is_writable(to)) remove(to, true);
  if (is_writable(to)) return move_to_writable(from, to);
  // Anything older only seems to move, or it would be thrown away with the trial.
  if (is_writable(from) && is_made_by_trial(from)) return move_from_writable(from, to);

  const bool takes_real = from.real_mode != 0 && !from.is_copy();
  const bool redirects = S_ISLNK(from.mode()) || S_ISLNK(to.mode()) || (from.is_folder() && takes_real);
  const std::string old_copy = make_room(from, redirects), new_copy = make_room(to, redirects);
  if (from.copy_mode != 0) {
    fs::rename(old_copy, new_copy);
  } else {
    fs::remove(new_copy);
  }
  if (from.real_mode != 0 || to.real_mode != 0 || from.is_folder())
    changes_.note_moved(from.path, to.path, takes_real ? from.real.value_or("") : "", from.is_folder());
}

void Overlay::hard_link(const Entry& from, const Entry& to) {
  if (from.is_folder()) fail_with(to.exists() ? EEXIST : EPERM);
  const std::string place = to_create(to, S_ISLNK(from.mode()));
  if (is_writable(from) || is_writable(to)) {
    // A real link would let a write to one name reach the other.
    copy_tree(view_.for_tracer(from), is_writable(to) ? view_.for_tracer(place) : place);
  } else if (from.is_copy()) {
    fs::create_hard_link(changes_.copy_of(from.path), place);
  } else {
    changes_.note_moved("", to.path, from.real.value_or(""), false);
  }
}

void Overlay::lay_over(const std::string& path, const std::string& real) {
  std::error_code absent;
  const fs::file_status status = fs::symlink_status(real, absent);
  make_room({.path = path}, !fs::is_regular_file(status));
  changes_.note_moved("", path, real, fs::is_directory(status));
}

bool Overlay::substitute(const std::string& path, const fs::path& source, fs::file_time_type modified) {
  if (is_within_any(path, policy_.writable)) return false;
  // Its folders may be gone too.
  for (fs::path part = path; !fs::exists(part); part = part.parent_path())
    changes_.hints().changed.add(part.filename().string());
  const std::string copy = make_room({.path = path});
  fs::copy_file(source, copy);
  fs::last_write_time(copy, modified);
  return true;
}

}  // namespace trawl::protection
