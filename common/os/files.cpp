#include "common/os/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <random>

#include "common/error.h"
#include "common/text/text.h"

namespace trawl {
namespace {

// A synced file under a temporary name, which is removed afterwards.
class Draft {
 public:
  explicit Draft(const fs::path& target, mode_t mode = 0666)
      : file_(target.parent_path() / (".draft-" + random_name(10)), O_WRONLY | O_CREAT | O_EXCL, mode) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() { ::unlink(file_.path().c_str()); }

  const fs::path& fill(std::string& content) {
    file_.write(content);
    file_.sync();
    return file_.path();
  }

 private:
  File file_;
};

}  // namespace

void throw_system_error(std::string_view action, const fs::path& path) {
  throw Failure(fmt::format("cannot {} {}: {}", action, path.string(), std::strerror(errno)));
}

File::File(fs::path path, int flags, mode_t mode)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor_ < 0) throw_system_error((flags & O_CREAT) != 0 ? "write" : "open", path_);
}

File::~File() { ::close(descriptor_); }

std::int64_t File::size() const {
  struct stat status {};
  if (::fstat(descriptor_, &status) != 0) throw_system_error("read", path_);
  return status.st_size;
}

std::string File::read(std::int64_t offset, std::int64_t most) const {
  std::string bytes;
  std::array<char, 1 << 16> buffer;  // NOLINT: filled by pread
  while (std::ssize(bytes) < most) {
    const auto wanted = static_cast<std::size_t>(std::min(std::ssize(buffer), most - std::ssize(bytes)));
    const ssize_t count = ::pread(descriptor_, buffer.data(), wanted, offset + std::ssize(bytes));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_system_error("read", path_);
    if (count > 0) bytes.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return bytes;
}

void File::write(std::string& bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw_system_error("write", path_);
    if (count > 0) bytes.erase(0, static_cast<std::size_t>(count));
  }
}

void File::sync() {
  if (::fdatasync(descriptor_) != 0) throw_system_error("write", path_);
}

TemporaryFolder::TemporaryFolder(const fs::path& parent)
    : path_(fs::absolute(parent) / (".trawl-" + random_name(10))) {
  if (::mkdir(path_.c_str(), 0700) != 0) throw_system_error("create", path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string read_file(const fs::path& path) { return File(path, O_RDONLY).read(); }

void write_file(const fs::path& path, std::string content) {
  File(path, O_WRONLY | O_CREAT | O_TRUNC).write(content);
}

void replace_file(const fs::path& path, std::string content) {
  Draft draft(path);
  if (::rename(draft.fill(content).c_str(), path.c_str()) != 0) throw_system_error("write", path);
}

bool create_once(const fs::path& path, std::string content, mode_t mode) {
  Draft draft(path, mode);
  const fs::path& filled = draft.fill(content);
  if (::link(filled.c_str(), path.c_str()) == 0) {
    // BeeGFS can be set to do this, and the link would lead nowhere once the draft has gone.
    if (!fs::is_symlink(path)) return true;
    fs::remove(path);
    throw Failure(fmt::format("cannot create {}: its file system makes symbolic links in place of hard links",
                              path.string()));
  }
  const int reason = errno;
  // NFS can report a failure for a link that it made, when its first reply was lost.
  if (fs::hard_link_count(filled) == 2) return true;
  errno = reason;
  if (reason != EEXIST) throw_system_error("create", path);
  return false;
}

std::string random_name(std::size_t length) {
  constexpr std::string_view kAlphabet = "0123456789abcdefghjkmnpqrstvwxyz";
  std::random_device source;
  std::string name(length, ' ');
  for (char& letter : name) letter = kAlphabet[source() % kAlphabet.size()];
  return name;
}

bool is_local_file_system(const fs::path& path) {
  // From statfs(2): ext2/3/4, XFS, Btrfs, tmpfs, overlayfs, F2FS; and ZFS.
  constexpr std::array<std::uint32_t, 7> kLocalTypes = {0xEF53,     0x58465342, 0x9123683E, 0x01021994,
                                                        0x794C7630, 0xF2F52010, 0x2FC12FC1};
  struct statfs status {};
  return ::statfs(path.c_str(), &status) == 0 &&
         is_one_of(static_cast<std::uint32_t>(status.f_type), kLocalTypes);
}

}  // namespace trawl
