// Preloaded into each process of a protected trial, only for speed: a read whose answer the trial's own
// writes cannot have changed goes straight to the kernel. Any other call is made plainly, and stops at the
// tracer.
//
// It is linked with no library, so that it loads beside any C library, a container's too.
#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "worker/runner/protection/hints.h"

namespace trawl::protection {
namespace {

constexpr int kMostLinksFollowed = 4;
constexpr int kNeedsTracer = O_WRONLY | O_RDWR | O_CREAT | O_TRUNC | O_PATH;
// What a call gives in place of a result, if the path is a symbolic link or only the tracer can answer.
constexpr long kIsLink = -2;
constexpr long kUndecided = -3;

using PathBuffer = std::array<char, PATH_MAX>;

const Hints* hints = nullptr;

[[gnu::constructor]] void map_hints() {
  const int earlier_error = errno;
  hints = nullptr;
  const long file = ::syscall(SYS_openat, AT_FDCWD, kHintsPath, O_RDONLY | O_CLOEXEC, 0, 0, 0);
  if (file >= 0) {
    void* mapped = ::mmap(nullptr, sizeof(Hints), PROT_READ, MAP_SHARED, static_cast<int>(file), 0);
    if (mapped != MAP_FAILED) hints = static_cast<const Hints*>(mapped);
    ::syscall(SYS_close, file);
  }
  errno = earlier_error;
}

template <typename First, typename Second, typename Third = long, typename Fourth = long,
          typename Fifth = long>
long untraced(long number, First first, Second second, Third third = 0, Fourth fourth = 0, Fifth fifth = 0) {
  // NOLINTNEXTLINE(google-readability-casting): it is a pointer or a number.
  return ::syscall(number, first, second, third, fourth, fifth, pass_for(number) ^ (std::uintptr_t)second);
}

std::string_view last_name(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

bool is_redirected(std::string_view path) {
  if (hints->redirected.is_empty()) return false;
  for (;; path.remove_suffix(last_name(path).size() + 1)) {
    if (hints->redirected.may_hold(last_name(path))) return true;
    if (last_name(path).size() == path.size()) return false;
  }
}

bool is_among_copies(std::string_view path) { return path.starts_with(hints->copies.data()); }

// False if it does not fit.
bool append(PathBuffer& buffer, std::string_view text) {
  const std::size_t length = std::strlen(buffer.data());
  if (length + text.size() >= buffer.size()) return false;
  std::memcpy(&buffer[length], text.data(), text.size());
  buffer[length + text.size()] = '\0';
  return true;
}

// Apart, so that the usual way needs little stack.
template <typename Call>
[[gnu::noinline]] long try_the_copy(int folder, std::string_view path, const Call& call) {
  PathBuffer here, copy;
  here[0] = copy[0] = '\0';
  if (!path.starts_with('/') && (folder != AT_FDCWD || untraced(SYS_getcwd, here.data(), here.size()) < 0))
    return kUndecided;
  if (!is_among_copies(here.data())) append(copy, hints->copies.data());
  if (!append(copy, here.data()) || !append(copy, "/") || !append(copy, path)) return kUndecided;
  // A folder among the copies may be only a part of the one that the trial sees.
  struct stat status {};
  if (untraced(SYS_newfstatat, AT_FDCWD, copy.data(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(status.st_mode))
    return kUndecided;
  const long result = call(AT_FDCWD, copy.data());
  return result < 0 ? kUndecided : result;
}

template <typename Call>
long try_untraced(int folder, const char* text, const Call& call, int links = 0);

template <typename Call>
[[gnu::noinline]] long try_the_target(int folder, std::string_view path, const Call& call, int links) {
  PathBuffer target, joined;
  const long length = untraced(SYS_readlinkat, folder, path.data(), target.data(), target.size());
  // The text of a link in /proc need not be where it leads.
  if (length <= 0 || links == kMostLinksFollowed || path.starts_with("/proc/") || path.starts_with("/dev/"))
    return kUndecided;
  joined[0] = '\0';
  path.remove_suffix(target[0] == '/' ? path.size() : last_name(path).size());
  if (!append(joined, path) || !append(joined, {target.data(), static_cast<std::size_t>(length)}))
    return kUndecided;
  return try_untraced(folder, joined.data(), call, links + 1);
}

// `call` must not follow a symbolic link at the path's end.
template <typename Call>
long try_untraced(int folder, const char* text, const Call& call, int links) {
  const std::string_view path = text;
  const std::string_view name = last_name(path);
  if (name.empty() || name == "." || name == ".." || is_redirected(path)) return kUndecided;
  const auto goes_up = [&] { return path.find("..") != std::string_view::npos; };
  if (hints->changed.may_hold(name)) return goes_up() ? kUndecided : try_the_copy(folder, path, call);
  const long result = call(folder, text);
  if (result == kIsLink) return try_the_target(folder, path, call, links);
  if (result >= 0 || result == kUndecided) return result;
  return errno == ENOENT && links == 0 && !goes_up() && !is_among_copies(path) ? result : kUndecided;
}

template <typename Call, typename PlainCall>
int read_path(bool may_be_untraced, int folder, const char* path, const Call& call,
              const PlainCall& plain_call) {
  const int earlier_error = errno;
  long result =
      may_be_untraced && hints != nullptr && path != nullptr ? try_untraced(folder, path, call) : kUndecided;
  if (result == kUndecided) result = plain_call();
  if (result >= 0) errno = earlier_error;
  return static_cast<int>(result);
}

// The tracer lists the code that a trial reads.
bool is_listed(const char* path) {
  if (hints == nullptr || path == nullptr) return false;
  const FileKind kind = kind_of_file(last_name(path));
  return kind == FileKind::kCode || (kind == FileKind::kConfiguration && !hints->ignores_configuration);
}

int open_at(int folder, const char* path, int flags, mode_t mode) {
  const auto call = [&](int at, const char* place) {
    const long file = untraced(SYS_openat, at, place, flags | O_NOFOLLOW);
    return file < 0 && errno == ELOOP && (flags & O_NOFOLLOW) == 0 ? kIsLink : file;
  };
  return read_path((flags & kNeedsTracer) == 0 && !is_listed(path), folder, path, call,
                   [&] { return ::syscall(SYS_openat, folder, path, flags, mode, 0, 0); });
}

int stat_at(int folder, const char* path, struct stat* status, int flags) {
  const auto call = [&](int at, const char* place) {
    const long result = untraced(SYS_newfstatat, at, place, status, flags | AT_SYMLINK_NOFOLLOW);
    if (result != 0 || (flags & AT_SYMLINK_NOFOLLOW) != 0) return result;
    if (S_ISDIR(status->st_mode) && hints->changed_folders.may_hold(last_name(place))) return kUndecided;
    return S_ISLNK(status->st_mode) ? kIsLink : result;
  };
  return read_path(true, folder, path, call,
                   [&] { return ::syscall(SYS_newfstatat, folder, path, status, flags, 0, 0); });
}

int statx_at(int folder, const char* path, int flags, unsigned mask, struct statx* status) {
  const auto call = [&](int at, const char* place) {
    const long result =
        untraced(SYS_statx, at, place, flags | AT_SYMLINK_NOFOLLOW, mask | STATX_TYPE, status);
    return result == 0 && S_ISLNK(status->stx_mode) && (flags & AT_SYMLINK_NOFOLLOW) == 0 ? kIsLink : result;
  };
  return read_path(true, folder, path, call,
                   [&] { return ::syscall(SYS_statx, folder, path, flags, mask, status, 0); });
}

// The C library's own would not come through open().
std::FILE* open_stream(const char* path, const char* mode) {
  const std::string_view letters(mode, std::strcspn(mode, ","));
  const auto has = [&](char letter) { return letters.find(letter) != std::string_view::npos; };
  if (letters.find_first_of("rwa") != 0) {
    errno = EINVAL;
    return nullptr;
  }
  const int access = has('+') ? O_RDWR : mode[0] == 'r' ? O_RDONLY : O_WRONLY;
  const int start = mode[0] == 'w' ? O_CREAT | O_TRUNC : mode[0] == 'a' ? O_CREAT | O_APPEND : 0;
  const int file =
      open_at(AT_FDCWD, path, access | start | (has('x') ? O_EXCL : 0) | (has('e') ? O_CLOEXEC : 0), 0666);
  if (file < 0) return nullptr;
  if (mode[0] == 'a' && !has('+')) ::syscall(SYS_lseek, file, 0L, SEEK_END);
  std::FILE* stream = ::fdopen(file, mode);
  if (stream == nullptr) ::syscall(SYS_close, file);
  return stream;
}

DIR* open_folder(const char* path) {
  const int file = open_at(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_DIRECTORY | O_CLOEXEC, 0);
  DIR* stream = file < 0 ? nullptr : ::fdopendir(file);
  if (file >= 0 && stream == nullptr) ::syscall(SYS_close, file);
  return stream;
}

// A DataLoader's worker makes this call twice for each tensor, and its reader the next one once.
int call_on_shared_memory(long number, const char* name, int flags, mode_t mode) {
  name += std::strspn(name, "/");
  PathBuffer path;
  path[0] = '\0';
  if (*name == '\0' || std::strchr(name, '/') != nullptr || !append(path, "/dev/shm/") ||
      !append(path, name)) {
    errno = EINVAL;
    return -1;
  }
  const long result =
      ::syscall(number, AT_FDCWD, path.data(), flags, mode, 0,
                shared_memory_pass_for(number) ^ reinterpret_cast<std::uintptr_t>(path.data()));
  // Takes the mark out of the register, where a later write must not find it.
  ::syscall(SYS_getppid, 0, 0, 0, 0, 0, 0);
  return static_cast<int>(result);
}

int connect_socket(int socket, const sockaddr* address, socklen_t length) {
  std::string_view path;
  if (address != nullptr && length > offsetof(sockaddr_un, sun_path) && address->sa_family == AF_UNIX) {
    const char* text = reinterpret_cast<const sockaddr_un*>(address)->sun_path;
    path = {text, ::strnlen(text, length - offsetof(sockaddr_un, sun_path))};
  }
  // A socket that the trial has made gives its address in one of these two ways.
  const bool is_final =
      path.empty() || (hints != nullptr && is_among_copies(path)) || path.starts_with("/proc/");
  return static_cast<int>(is_final ? untraced(SYS_connect, socket, address, length)
                                   : ::syscall(SYS_connect, socket, address, length, 0, 0, 0));
}

char* current_folder(char* buffer, std::size_t size) {
  PathBuffer here;
  const bool is_known = hints != nullptr && hints->redirected.is_empty() &&
                        untraced(SYS_getcwd, here.data(), here.size()) > 0 && !is_among_copies(here.data());
  if (!is_known && ::syscall(SYS_getcwd, here.data(), here.size(), 0, 0, 0, 0) < 0) return nullptr;
  const char* path = here.data();
  const std::size_t needed = std::strlen(path) + 1;
  if (path[0] != '/' || (size < needed && (buffer != nullptr || size > 0))) {
    errno = path[0] != '/' ? ENOENT : size == 0 ? EINVAL : ERANGE;
    return nullptr;
  }
  if (buffer == nullptr) buffer = static_cast<char*>(std::malloc(size > 0 ? size : needed));
  return buffer == nullptr ? nullptr : static_cast<char*>(std::memcpy(buffer, path, needed));
}

}  // namespace

// Under the C library's names, which its headers declare in ways that differ from release to release.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TRAWL_EXPORT(symbol, parameters, call)                                                       \
  [[gnu::visibility("default")]] auto exported_##symbol parameters->decltype(call) __asm__(#symbol); \
  auto exported_##symbol parameters->decltype(call) { return call; }
#define TRAWL_EXPORT_WITH_64(symbol, parameters, call) \
  TRAWL_EXPORT(symbol, parameters, call) TRAWL_EXPORT(symbol##64, parameters, call)
// NOLINTEND(bugprone-macro-parentheses)

// For a process that has gone from one tracer to another.
TRAWL_EXPORT(trawl_map_hints, (), map_hints())
TRAWL_EXPORT_WITH_64(open, (const char* path, int flags, mode_t mode), open_at(AT_FDCWD, path, flags, mode))
TRAWL_EXPORT_WITH_64(openat, (int at, const char* path, int flags, mode_t mode),
                     open_at(at, path, flags, mode))
TRAWL_EXPORT(__open_2, (const char* path, int flags), open_at(AT_FDCWD, path, flags, 0))
TRAWL_EXPORT(__open64_2, (const char* path, int flags), open_at(AT_FDCWD, path, flags, 0))
TRAWL_EXPORT_WITH_64(fopen, (const char* path, const char* mode), open_stream(path, mode))
TRAWL_EXPORT_WITH_64(stat, (const char* path, struct stat* out), stat_at(AT_FDCWD, path, out, 0))
TRAWL_EXPORT_WITH_64(lstat, (const char* path, struct stat* out),
                     stat_at(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW))
TRAWL_EXPORT_WITH_64(fstatat, (int at, const char* path, struct stat* out, int flags),
                     stat_at(at, path, out, flags))
TRAWL_EXPORT(statx, (int at, const char* path, int flags, unsigned mask, struct statx* out),
             statx_at(at, path, flags, mask, out))
TRAWL_EXPORT(opendir, (const char* path), open_folder(path))
TRAWL_EXPORT(shm_open, (const char* name, int flags, mode_t mode),
             call_on_shared_memory(SYS_openat, name, flags | O_NOFOLLOW | O_CLOEXEC, mode))
TRAWL_EXPORT(shm_unlink, (const char* name), call_on_shared_memory(SYS_unlinkat, name, 0, 0))
TRAWL_EXPORT(connect, (int socket, const sockaddr* address, socklen_t length),
             connect_socket(socket, address, length))
TRAWL_EXPORT(getcwd, (char* buffer, std::size_t size), current_folder(buffer, size))
// Programs that were built for glibc before 2.33, as wheels are, call these for stat and lstat.
TRAWL_EXPORT_WITH_64(__xstat, (int, const char* path, struct stat* out), stat_at(AT_FDCWD, path, out, 0))
TRAWL_EXPORT_WITH_64(__lxstat, (int, const char* path, struct stat* out),
                     stat_at(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW))

}  // namespace trawl::protection
