#include "worker/runner/protection/system_calls.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <vector>

#include "worker/runner/protection/hints.h"

namespace trawl::protection {
namespace {

#if defined(__x86_64__)
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif

// Newer than the headers of Linux 4.18. From 424 on, all architectures number alike.
constexpr long kIoUringSetup = 425, kMoveMount = 429, kOpenat2 = 437, kFaccessat2 = 439, kFchmodat2 = 452;
// These could change a file unseen. Programs do without them, as they must on older kernels.
const std::vector<long> kWithheld = {kIoUringSetup, kFchmodat2, SYS_open_by_handle_at};
// So could setxattrat, and any call that is added after it.
constexpr std::uint32_t kFirstUnknownCall = 463;

// chattr and 'lfs setstripe' change a file through a descriptor that is open only for reading.
constexpr std::array<std::uint32_t, 3> kIgnoredRequests = {FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR,
                                                           _IOW('f', 154, long)};

constexpr PathArgument kPlain{0}, kAt{1, 0}, kDescriptor{kNoArgument, 0};
constexpr int kNoFlags = kNoArgument;

// The most frequent first, since the filter tries them in order.
const std::vector<SystemCall> kSystemCalls = {
    {SYS_newfstatat, Action::kStat, kAt, 3},
    {SYS_openat, Action::kOpen, kAt, 2},
    {SYS_statx, Action::kRead, kAt, 2},
    {SYS_readlinkat, Action::kRead, kAt, kNoFlags, false},
    {kOpenat2, Action::kOpenWithRules, kAt},
    {SYS_faccessat, Action::kRead, kAt},
    {kFaccessat2, Action::kRead, kAt, 3},
    {SYS_statfs, Action::kRead, kPlain},
    {SYS_chdir, Action::kRead, kPlain},
    {SYS_chroot, Action::kChangeRoot, kPlain},
    {SYS_getxattr, Action::kRead, kPlain},
    {SYS_lgetxattr, Action::kRead, kPlain, kNoFlags, false},
    {SYS_listxattr, Action::kRead, kPlain},
    {SYS_llistxattr, Action::kRead, kPlain, kNoFlags, false},
    {SYS_inotify_add_watch, Action::kRead, {1}},
    {SYS_getdents64, Action::kList, kDescriptor},
    {SYS_getcwd, Action::kCurrentFolder},
    {SYS_mkdirat, Action::kCreate, kAt, kNoFlags, false},
    {SYS_mknodat, Action::kCreate, kAt, kNoFlags, false},
    {SYS_symlinkat, Action::kCreateLink, {2, 1}, kNoFlags, false},
    {SYS_unlinkat, Action::kRemove, kAt, 2, false},
    {SYS_renameat, Action::kRename, kAt, kNoFlags, false, {3, 2}},
    {SYS_renameat2, Action::kRename, kAt, 4, false, {3, 2}},
    {SYS_linkat, Action::kHardLink, kAt, 4, false, {3, 2}},
    {SYS_truncate, Action::kTruncate, kPlain},
    {SYS_fchmodat, Action::kSetMode, kAt},
    {SYS_fchownat, Action::kSetAttributes, kAt, 4},
    {SYS_utimensat, Action::kSetAttributes, kAt, 3},
    {SYS_setxattr, Action::kSetAttributes, kPlain},
    {SYS_lsetxattr, Action::kSetAttributes, kPlain, kNoFlags, false},
    {SYS_removexattr, Action::kSetAttributes, kPlain},
    {SYS_lremovexattr, Action::kSetAttributes, kPlain, kNoFlags, false},
    {SYS_fchmod, Action::kSetAttributes, kDescriptor},
    {SYS_fchown, Action::kSetAttributes, kDescriptor},
    {SYS_fsetxattr, Action::kSetAttributes, kDescriptor},
    {SYS_fremovexattr, Action::kSetAttributes, kDescriptor},
    {SYS_execve, Action::kExecute, kPlain},
    {SYS_execveat, Action::kExecute, kAt, 4},
    {SYS_bind, Action::kBind, {1}},
    {SYS_connect, Action::kConnect, {1}},
    {SYS_mount, Action::kMount, kPlain, kNoFlags, true, {1}},
    {SYS_pivot_root, Action::kEnterContainer},
    {SYS_setns, Action::kEnterContainer},
    {kMoveMount, Action::kEnterContainer},
#ifdef __x86_64__
    {SYS_open, Action::kOpen, kPlain, 1},
    {SYS_creat, Action::kOpen, kPlain},
    {SYS_stat, Action::kStat, kPlain},
    {SYS_lstat, Action::kRead, kPlain, kNoFlags, false},
    {SYS_access, Action::kRead, kPlain},
    {SYS_readlink, Action::kRead, kPlain, kNoFlags, false},
    {SYS_getdents, Action::kList, kDescriptor},
    {SYS_mkdir, Action::kCreate, kPlain, kNoFlags, false},
    {SYS_mknod, Action::kCreate, kPlain, kNoFlags, false},
    {SYS_symlink, Action::kCreateLink, {1}, kNoFlags, false},
    {SYS_unlink, Action::kRemove, kPlain, kNoFlags, false},
    {SYS_rmdir, Action::kRemoveFolder, kPlain, kNoFlags, false},
    {SYS_rename, Action::kRename, kPlain, kNoFlags, false, {1}},
    {SYS_link, Action::kHardLink, kPlain, kNoFlags, false, {1}},
    {SYS_chmod, Action::kSetMode, kPlain},
    {SYS_chown, Action::kSetAttributes, kPlain},
    {SYS_lchown, Action::kSetAttributes, kPlain, kNoFlags, false},
    {SYS_utime, Action::kSetAttributes, kPlain},
    {SYS_utimes, Action::kSetAttributes, kPlain},
    {SYS_futimesat, Action::kSetAttributes, kAt},
#endif
};

// Written out, since libseccomp can compare neither two arguments nor a range of call numbers.
using Instructions = std::vector<sock_filter>;

void operator+=(Instructions& program, const Instructions& more) {
  program.insert(program.end(), more.begin(), more.end());
}

sock_filter statement(int code, std::size_t value = 0) {
  return {static_cast<std::uint16_t>(code), 0, 0, static_cast<std::uint32_t>(value)};
}

sock_filter load(std::size_t offset) { return statement(BPF_LD | BPF_W | BPF_ABS, offset); }

// Its lower half.
sock_filter load_argument(int position) { return load(offsetof(seccomp_data, args) + 8 * position); }

Instructions verdict(std::uint32_t action) { return {statement(BPF_RET | BPF_K, action)}; }

// `then` must end in a verdict.
Instructions when(int test, std::size_t value, const Instructions& then) {
  Instructions program = {statement(BPF_JMP | test, value)};
  program[0].jf = static_cast<std::uint8_t>(then.size());
  program += then;
  return program;
}

Instructions when_flags(const SystemCall& call, int flags, const Instructions& then) {
  Instructions program = {load_argument(call.flags)};
  program += when(BPF_JSET, flags, then);
  return program;
}

Instructions trace_unless_marked(std::uint32_t pass) {
  Instructions program = {load_argument(1), statement(BPF_ALU | BPF_XOR | BPF_K, pass),
                          statement(BPF_MISC | BPF_TAX), load_argument(5)};
  program += when(BPF_JEQ | BPF_X, 0, verdict(SECCOMP_RET_ALLOW));
  program += verdict(SECCOMP_RET_TRACE);
  return program;
}

Instructions trace(const SystemCall& call) {
  Instructions program;
  switch (call.number) {
    case SYS_newfstatat:
    case SYS_statx:
      // That is how the C library does fstat.
      program = when_flags(call, AT_EMPTY_PATH, verdict(SECCOMP_RET_ALLOW));
      break;
    case SYS_openat:
      program = when_flags(call, kWritingFlags, trace_unless_marked(shared_memory_pass_for(call.number)));
      break;
    case SYS_unlinkat:
      return trace_unless_marked(shared_memory_pass_for(call.number));
    case SYS_readlinkat:
    case SYS_getcwd:
    case SYS_connect:
      break;
    default:
      return verdict(SECCOMP_RET_TRACE);
  }
  program += trace_unless_marked(pass_for(call.number));
  return program;
}

// `rule` gives nothing for a call that may pass.
template <typename Rule>
bool install_filter(const Rule& rule) {
  Instructions calls = {load(offsetof(seccomp_data, nr))};
  Instructions requests = {load_argument(1)};
  for (const auto request : kIgnoredRequests)
    requests += when(BPF_JEQ, request, verdict(SECCOMP_RET_ERRNO | 0));
  requests += verdict(SECCOMP_RET_ALLOW);
  calls += when(BPF_JEQ, SYS_ioctl, requests);
  for (const SystemCall& call : kSystemCalls) {
    if (const Instructions then = rule(call); !then.empty()) calls += when(BPF_JEQ, call.number, then);
  }
  for (const long number : kWithheld) calls += when(BPF_JEQ, number, verdict(SECCOMP_RET_ERRNO | ENOSYS));
  calls += when(BPF_JGE, kFirstUnknownCall, verdict(SECCOMP_RET_ERRNO | ENOSYS));
  calls += verdict(SECCOMP_RET_ALLOW);

  // A 32-bit program numbers its calls in another way.
  Instructions program = {load(offsetof(seccomp_data, arch)),
                          {BPF_JMP | BPF_JEQ, 1, 0, kArchitecture},
                          statement(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
  program += calls;
  const sock_fprog filter{static_cast<std::uint16_t>(program.size()), program.data()};
  // Without this flag, Linux before 5.16 also limits the CPU's speculation, which would slow the trial.
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter) == 0;
}

}  // namespace

const SystemCall* find_system_call(long number) {
  const auto found = std::ranges::find(kSystemCalls, number, &SystemCall::number);
  return found == kSystemCalls.end() ? nullptr : &*found;
}

OpenHow OpenHow::of(const Call& call) {
  OpenHow how;
  call.bytes(kArgument, sizeof how).copy(reinterpret_cast<char*>(&how), sizeof how);
  return how;
}

int flags_of(const Call& call, const SystemCall& kind) {
  if (kind.flags != kNoFlags) return call.integer(kind.flags);
  if (kind.action == Action::kOpenWithRules) return static_cast<int>(OpenHow::of(call).flags);
  // Only creat opens a file without them.
  return kind.action == Action::kOpen ? O_WRONLY | O_CREAT | O_TRUNC : 0;
}

bool send_file_calls_to_tracer() { return install_filter(trace); }

bool block_calls_that_landlock_misses(bool covers_truncation) {
  return install_filter([&](const SystemCall& call) {
    if (call.action == Action::kSetAttributes || call.action == Action::kSetMode)
      return verdict(SECCOMP_RET_ERRNO | 0);
    if (covers_truncation) return Instructions{};
    if (call.action == Action::kOpenWithRules) return verdict(SECCOMP_RET_ERRNO | ENOSYS);
    if (call.action == Action::kTruncate) return verdict(SECCOMP_RET_ERRNO | EACCES);
    if (call.action != Action::kOpen || call.flags == kNoFlags) return Instructions{};
    // Linux truncates even a file that is opened only for reading.
    Instructions program = {load_argument(call.flags),
                            statement(BPF_ALU | BPF_AND | BPF_K, O_ACCMODE | O_TRUNC)};
    for (const int access : {O_RDONLY, O_ACCMODE})
      program += when(BPF_JEQ, access | O_TRUNC, verdict(SECCOMP_RET_ERRNO | EACCES));
    program += verdict(SECCOMP_RET_ALLOW);
    return program;
  });
}

}  // namespace trawl::protection
