#include "common/os/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <csignal>
#include <optional>
#include <tuple>

#include "common/error.h"
#include "common/text/text.h"

namespace trawl {
namespace {

// Linux's own limit.
constexpr int kMostLinks = 40;
constexpr std::size_t kOutputBufferBytes = 1 << 16;

// Unlike std::filebuf, it throws the system's reason.
class FileBuffer : public std::streambuf {
 public:
  explicit FileBuffer(File& file) : file_(file) {}

 private:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    pending_.append(bytes, static_cast<std::size_t>(count));
    if (pending_.size() >= kOutputBufferBytes) sync();
    return count;
  }
  int_type overflow(int_type letter) override {
    if (letter != traits_type::eof()) pending_ += traits_type::to_char_type(letter);
    return traits_type::not_eof(letter);
  }
  int sync() override {
    file_.write(pending_);
    return 0;
  }

  File& file_;
  std::string pending_;
};

void stream_to(File& file, const std::function<void(std::ostream&)>& write) {
  FileBuffer buffer(file);
  std::ostream out(&buffer);
  out.exceptions(std::ios::badbit);
  write(out);
  out.flush();
}

// Where its symbolic links end, even if no file is there yet. Nothing if they lead to an open descriptor, as
// /dev/stdout's do: the file behind that is the shell's.
std::optional<fs::path> file_to_replace(const fs::path& named) {
  fs::path path = fs::absolute(named);
  std::error_code unreadable;
  for (int links = 0; fs::is_symlink(path, unreadable); ++links) {
    const fs::path folder = fs::canonical(path.parent_path());
    if (links == kMostLinks || folder.string().starts_with("/proc/")) return std::nullopt;
    path = folder / fs::read_symlink(path);
  }
  const fs::file_status status = fs::status(path, unreadable);
  return fs::exists(status) && !fs::is_regular_file(status) ? std::nullopt : std::optional(path);
}

void hand_on_permissions(const fs::path& old, const File& draft) {
  struct stat status {};
  if (::stat(old.c_str(), &status) != 0) return;
  // Only root may keep another user as the owner, and some file systems have neither owners nor modes.
  std::ignore = ::fchown(draft.descriptor(), static_cast<uid_t>(-1), status.st_gid);
  std::ignore = ::fchown(draft.descriptor(), status.st_uid, static_cast<gid_t>(-1));
  ::fchmod(draft.descriptor(), status.st_mode & ACCESSPERMS);
}

void write_then_rename(const fs::path& draft_path, const fs::path& target,
                       const std::function<void(std::ostream&)>& write) {
  File draft(draft_path, O_WRONLY | O_CREAT | O_EXCL);
  try {
    hand_on_permissions(target, draft);
    stream_to(draft, write);
    draft.sync();
    if (::rename(draft_path.c_str(), target.c_str()) != 0) throw_system_error("write", draft_path);
  } catch (const std::exception&) {
    ::unlink(draft_path.c_str());
    throw;
  }
}

}  // namespace

void write_output_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  // Past `ulimit -f`, the write then fails with its reason instead of ending the process.
  std::signal(SIGXFSZ, SIG_IGN);
  const auto target = file_to_replace(path);
  if (!target) {
    File file(path, O_WRONLY | O_CREAT | O_APPEND);
    return stream_to(file, write);
  }
  const bool exists = ::access(target->c_str(), F_OK) == 0;
  // Renaming would get round the permissions of a file that is not to be changed.
  if (exists && ::access(target->c_str(), W_OK) != 0) throw_system_error("write", path);
  if (exists && ::access(target->parent_path().c_str(), W_OK) != 0)
    throw_system_error(fmt::format("write a new {} in the folder", path.string()), target->parent_path());
  const fs::path draft = target->parent_path() / (".draft-" + random_name(10));
  try {
    write_then_rename(draft, *target, write);
  } catch (const Failure& failure) {
    throw Failure(boost::replace_all_copy(std::string(failure.what()), draft.string(), path.string()) +
                  (exists ? "; the old file is unchanged" : ""));
  }
}

}  // namespace trawl
