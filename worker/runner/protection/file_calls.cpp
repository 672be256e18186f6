#include "worker/runner/protection/file_calls.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cstdio>

#include "common/records/code_snapshot.h"
#include "worker/runner/protection/overlay.h"
#include "worker/runner/protection/preload/embedded.h"
#include "worker/runner/protection/programs.h"
#include "worker/runner/protection/system_calls.h"

namespace trawl::protection {
namespace {

constexpr int kMountType = 2, kMountFlags = 3, kMountOptions = 4;

// So that every trial of a sweep runs the same code, whatever the user has edited since the first.
void restore_code(const Policy& policy, Changes& changes) {
  if (policy.snapshot.empty()) return;
  const CodeSnapshot snapshot(policy.snapshot);
  const View view(changes, policy, ::getpid(), ::getpid(), nullptr);
  for (const FileVersion& file : snapshot.edited_files()) {
    // Configuration in a folder that is gone belonged to something else, such as an old checkpoint.
    if (kind_of_file(file.path) == FileKind::kConfiguration && !fs::exists(fs::path(file.path).parent_path()))
      continue;
    if (Overlay(changes, policy, view).substitute(file.path, snapshot.copy_of(file), file.time()))
      fmt::print(stderr,
                 "trawl: {} has changed, so this trial reads the version that the earlier ones read\n",
                 file.path);
  }
}

}  // namespace

void CacheLocks::note_created(const Entry& entry) {
  if (entry.name() == "lock") held_.insert(entry.path);
}

CacheLocks::~CacheLocks() {
  for (const auto& path : held_) ::unlink(path.c_str());
}

class FileCalls::Handler {
 public:
  Handler(FileCalls& calls, Call& call, const SystemCall& kind)
      : calls_(calls),
        call_(call),
        kind_(kind),
        flags_(flags_of(call, kind)),
        view_(calls.changes_, calls.policy_, call.thread().id, call.thread().process,
              calls.mounts_.outside_names(call.thread().process)),
        overlay_(calls.changes_, calls.policy_, view_) {}

  void run() {
    switch (kind_.action) {
      case Action::kOpen:
        return open(call_.text(kind_.first.path));
      case Action::kOpenWithRules:
        return open_with_rules();
      case Action::kRead:
        return read(kind_.first, find(kind_.first));
      case Action::kStat:
        return stat();
      case Action::kCreate:
      case Action::kCreateLink:
        return create();
      case Action::kRemove:
        return remove((flags_ & AT_REMOVEDIR) != 0);
      case Action::kRemoveFolder:
        return remove(true);
      case Action::kRename:
        return rename();
      case Action::kHardLink:
        return hard_link();
      case Action::kTruncate:
        return truncate();
      case Action::kSetMode:
      case Action::kSetAttributes:
        return set_attributes();
      case Action::kList:
        return calls_.listings_.answer(call_, view_);
      case Action::kCurrentFolder:
        return current_folder();
      case Action::kExecute:
        return execute();
      case Action::kBind:
      case Action::kConnect:
        return use_socket();
      case Action::kMount:
        return mount();
      case Action::kChangeRoot:
        read(kind_.first, find(kind_.first));
        [[fallthrough]];
      case Action::kEnterContainer:
        calls_.mounts_.note_container();
    }
  }

 private:
  int folder_of(const PathArgument& where) const {
    return where.folder == kNoArgument ? AT_FDCWD : call_.integer(where.folder);
  }

  Entry find(const PathArgument& where, bool follows_link) const {
    return view_.find(folder_of(where), call_.text(where.path), follows_link);
  }

  Entry find(const PathArgument& where) const {
    const bool follows = kind_.follows && (flags_ & AT_SYMLINK_NOFOLLOW) == 0;
    const std::string path = call_.text(where.path);
    return view_.find(folder_of(where), path, follows || path.ends_with('/'));
  }

  static const Entry& existing(const Entry& entry) {
    if (!entry.exists()) fail_with(entry.error != 0 ? entry.error : ENOENT);
    return entry;
  }

  // Before it is made, changed or removed.
  const Entry& remembered(const Entry& entry) {
    if (calls_.undo_) calls_.undo_->remember(entry, overlay_.is_writable(entry));
    return entry;
  }

  void lead_to(const PathArgument& where, const Entry& entry, const std::string& place) {
    // The rules of openat2 may take the kernel another way than the one that was checked.
    if (entry.is_detour || place != entry.real || kind_.action == Action::kOpenWithRules)
      call_.set_bytes(where.path, place);
  }

  void read(const PathArgument& where, const Entry& entry) {
    if (entry.is_detour) call_.set_bytes(where.path, view_.location(existing(entry)));
  }

  // Python looks for a new module only in a folder whose time has changed.
  void stat() {
    const Entry entry = find(kind_.first);
    struct stat real {
    }, copy{};
    if (entry.is_copy() || !S_ISDIR(entry.copy_mode) || ::stat(view_.for_tracer(entry).c_str(), &real) != 0 ||
        ::stat(calls_.changes_.copy_of(entry.path).c_str(), &copy) != 0)
      return read(kind_.first, entry);
    if (copy.st_mtime >= real.st_mtime) real.st_mtim = copy.st_mtim;
    call_.write(kind_.first.path + 1, {reinterpret_cast<const char*>(&real), sizeof real});
    call_.answer(0);
  }

  // Container runtimes use it.
  void open_with_rules() {
    OpenHow how = OpenHow::of(call_);
    const std::string path = call_.text(kind_.first.path);
    open((how.rules & OpenHow::kResolveInRoot) != 0 ? "./" + path : path);
    if (!call_.has_new_bytes(kind_.first.path)) return;
    how.rules = 0;
    call_.set_bytes(OpenHow::kArgument, {reinterpret_cast<const char*>(&how), sizeof how});
    call_.set_argument(OpenHow::kArgument + 1, sizeof how);
  }

  void open(const std::string& path) {
    if (path == kPreloadPath) return call_.set_bytes(kind_.first.path, preload_file(calls_.policy_));
    if (path == kHintsPath) return call_.set_bytes(kind_.first.path, calls_.changes_.hints_file());
    const bool is_exclusive = (flags_ & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL);
    const bool follows = ((flags_ & O_NOFOLLOW) == 0 && !is_exclusive) || path.ends_with('/');
    if ((flags_ & kWritingFlags) == 0 || (flags_ & O_PATH) != 0) {
      const Entry entry = view_.find(folder_of(kind_.first), path, follows);
      calls_.code_.note_read(view_, entry);
      if (entry.passed_link && entry.exists() && kind_of_file(path) != FileKind::kData)
        calls_.code_.note_link(
            path.starts_with('/') ? path : view_.path_of(folder_of(kind_.first)) + "/" + path, entry);
      return read(kind_.first, entry);
    }
    const Changes::Lock lock(calls_.changes_);
    const Entry entry = view_.find(folder_of(kind_.first), path, follows);
    calls_.fuse_.note_open(entry.path);
    calls_.outcome_.note_writer(call_.thread().process, entry.path);
    if ((flags_ & O_TMPFILE) == O_TMPFILE) {
      lead_to(kind_.first, entry, overlay_.to_hold_unnamed_file(existing(entry)));
    } else if (is_exclusive || ((flags_ & O_CREAT) != 0 && !entry.exists())) {
      if (path.ends_with('/')) fail_with(EISDIR);
      if (!entry.exists()) remembered(entry);
      lead_to(kind_.first, entry, overlay_.to_create(entry));
      if (!overlay_.is_writable(entry)) return;
      calls_.code_.note_created(entry);
      if (is_exclusive && overlay_.is_in_cache(entry)) calls_.cache_locks_.note_created(entry);
    } else if ((flags_ & (O_ACCMODE | O_TRUNC)) == 0) {
      lead_to(kind_.first, entry, view_.location(entry));
    } else {
      lead_to(kind_.first, entry, overlay_.to_write(remembered(existing(entry)), (flags_ & O_TRUNC) == 0));
    }
  }

  void create() {
    const Changes::Lock lock(calls_.changes_);
    std::string path = call_.text(kind_.first.path);
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    const Entry entry = view_.find(folder_of(kind_.first), path, false);
    if (!entry.exists()) remembered(entry);
    lead_to(kind_.first, entry, overlay_.to_create(entry, kind_.action == Action::kCreateLink));
  }

  // The kernel refuses to remove or rename a folder under the name "." or "..".
  Entry find_to_unlink(const PathArgument& where) const {
    const fs::path name = fs::path(call_.text(where.path)).filename();
    if (name == "." || name == "..") fail_with(EINVAL);
    return find(where, false);
  }

  void remove(bool as_folder) {
    const Changes::Lock lock(calls_.changes_);
    const Entry entry = remembered(existing(find_to_unlink(kind_.first)));
    calls_.cache_locks_.note_removed(entry);
    if (overlay_.is_writable(entry)) return lead_to(kind_.first, entry, view_.location(entry));
    overlay_.remove(entry, as_folder);
    call_.answer(0);
  }

  // True if the kernel can be left to give `from` the name `to`.
  bool name_directly(const Entry& from, const Entry& to) {
    if (!overlay_.is_writable(from) || !overlay_.is_writable(to)) return false;
    lead_to(kind_.first, from, view_.location(from));
    lead_to(kind_.second, to, to.exists() ? view_.location(to) : overlay_.to_create(to));
    return true;
  }

  void rename() {
    const Changes::Lock lock(calls_.changes_);
    const Entry from = existing(find_to_unlink(kind_.first)), to = find_to_unlink(kind_.second);
    if (to.error != 0) fail_with(to.error);
    remembered(from);
    if (!to.exists() || (flags_ & RENAME_NOREPLACE) == 0) remembered(to);
    if (name_directly(from, to)) return;
    // As on NFS, which cannot exchange two files either.
    if ((flags_ & ~RENAME_NOREPLACE) != 0) fail_with(EINVAL);
    if (flags_ != 0 && to.exists()) fail_with(EEXIST);
    overlay_.rename(from, to);
    call_.answer(0);
  }

  void hard_link() {
    const Changes::Lock lock(calls_.changes_);
    const Entry to = find(kind_.second, false);
    if (!to.exists()) remembered(to);
    const bool is_descriptor = call_.text(kind_.first.path).empty() && (flags_ & AT_EMPTY_PATH) != 0;
    if (is_descriptor && !view_.is_open_for_writing(folder_of(kind_.first))) fail_with(EXDEV);
    const Entry from = is_descriptor ? Entry{.is_open_file = true}
                                     : existing(find(kind_.first, (flags_ & AT_SYMLINK_FOLLOW) != 0));
    if (from.is_open_file) return lead_to(kind_.second, to, overlay_.to_create(to));
    if (name_directly(from, to)) return;
    overlay_.hard_link(from, to);
    call_.answer(0);
  }

  void truncate() {
    const Changes::Lock lock(calls_.changes_);
    const Entry entry = find(kind_.first);
    lead_to(kind_.first, entry, overlay_.to_write(remembered(existing(entry)), call_.argument(1) != 0));
  }

  void set_attributes() {
    const Changes::Lock lock(calls_.changes_);
    const PathArgument& where = kind_.first;
    if (where.path == kNoArgument || call_.argument(where.path) == 0 ||
        (call_.text(where.path).empty() && (flags_ & AT_EMPTY_PATH) != 0))
      return set_attributes_of(folder_of(where));
    const Entry entry = find(where);
    const bool makes_executable =
        kind_.action == Action::kSetMode && (call_.argument(where.path + 1) & S_IXUSR) != 0;
    if (const auto place = overlay_.to_set_attributes(existing(entry), makes_executable))
      return lead_to(where, entry, *place);
    call_.answer(0);
  }

  // A descriptor stays on the file that was opened, which may be the user's own although it has a copy by
  // now.
  void set_attributes_of(int descriptor) {
    if (view_.is_open_for_writing(descriptor) || view_.is_open_on_copy(descriptor)) return;
    if (!overlay_.is_writable(view_.find(view_.path_of(descriptor)))) call_.answer(0);
  }

  void current_folder() {
    const std::string path = view_.path_of(AT_FDCWD);
    if (!view_.find(path).is_detour) return;
    if (call_.argument(1) <= path.size()) fail_with(ERANGE);
    call_.write(0, path + '\0');
    call_.answer(std::ssize(path) + 1);
  }

  void execute() {
    const std::string path = call_.text(kind_.first.path);
    if (calls_.undo_) calls_.undo_->note_new_program();
    const int arguments = kind_.first.path + 1, variables = arguments + 1;
    Program program{.path = path};
    if (!path.empty()) {
      const Entry entry = find(kind_.first);
      if (!entry.exists()) return read(kind_.first, entry);
      calls_.code_.note_read(view_, entry, true);
    }
    program.arguments = call_.texts(arguments);
    program.variables = call_.texts(variables);
    prepare_program(program, calls_.policy_, view_, folder_of(kind_.first));
    if (program.path != path) call_.set_bytes(kind_.first.path, program.path);
    call_.set_texts(arguments, std::move(program.arguments));
    call_.set_texts(variables, std::move(program.variables));
  }

  void use_socket() {
    const auto path = SocketAddresses::path_in(call_);
    if (!path) return;
    const Changes::Lock lock(calls_.changes_);
    const bool is_new = kind_.action == Action::kBind;
    const Entry entry = view_.find(AT_FDCWD, *path, !is_new);
    if (is_new && entry.exists()) fail_with(EADDRINUSE);
    const std::string place = is_new ? overlay_.to_create(entry) : view_.location(existing(entry));
    if (entry.is_detour || place != entry.real) calls_.sockets_.set_path(call_, place);
  }

  // A container's runtime mounts what the trial has made.
  void mount() {
    calls_.mounts_.note_container();
    if ((call_.argument(kMountFlags) & MS_BIND) != 0 && call_.argument(kind_.first.path) != 0)
      read(kind_.first, find(kind_.first));
    read(kind_.second, find(kind_.second));
    if (call_.argument(kMountType) == 0 || call_.argument(kMountOptions) == 0 ||
        !call_.text(kMountType).starts_with("fuse"))
      return;
    // That option admits every user of the container's namespace, and shuts out the tracer, which is outside
    // it.
    Strings options = split(call_.text(kMountOptions), ',');
    if (std::erase(options, "allow_other") > 0) call_.set_bytes(kMountOptions, join(options, ","));
  }

  FileCalls& calls_;
  Call& call_;
  const SystemCall& kind_;
  const int flags_;
  const View view_;
  Overlay overlay_;
};

FileCalls::FileCalls(const Policy& policy, Outcome& outcome)
    : policy_(policy), outcome_(outcome), changes_(policy.scratch), code_(policy, changes_.hints()) {
  const Changes::Lock lock(changes_);
  if (policy.is_kept) undo_.emplace(changes_, policy);
  // The first tracer on a node prepares for all.
  if (fs::exists(preload_file(policy))) return;
  take_over_kept_changes(policy, changes_);
  restore_code(policy, changes_);
  write_file(preload_file(policy), std::string(preload_library()));
}

void FileCalls::handle(Call& call) {
  const SystemCall* kind = find_system_call(call.number());
  if (kind == nullptr) fail_with(ENOSYS);
  changes_.catch_up();
  // A container is complete when its program starts.
  if (kind->action == Action::kExecute || may_have_mounted_) mounts_.forget();
  may_have_mounted_ = kind->action == Action::kMount || kind->action == Action::kEnterContainer;
  Handler(*this, call, *kind).run();
}

}  // namespace trawl::protection
