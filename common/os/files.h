// File operations that are safe on shared file systems. Errors name the path and the system's reason.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>

namespace trawl {

namespace fs = std::filesystem;

class File {
 public:
  File(fs::path path, int flags, mode_t mode = 0666);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  int descriptor() const { return descriptor_; }
  const fs::path& path() const { return path_; }
  std::int64_t size() const;
  std::string read(std::int64_t offset = 0,
                   std::int64_t most = std::numeric_limits<std::int64_t>::max()) const;
  // Removes from `bytes` what was written, also when it throws, so that a caller can carry on later.
  void write(std::string& bytes);
  void sync();

 private:
  fs::path path_;
  int descriptor_;
};

// A private folder that goes, with its contents, when this does.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const fs::path& parent = fs::temp_directory_path());
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

[[noreturn]] void throw_system_error(std::string_view action, const fs::path& path);

std::string read_file(const fs::path& path);
// For scratch files, which need not survive a crash.
void write_file(const fs::path& path, std::string content);
// Readers see the old content or the new, never a part.
void replace_file(const fs::path& path, std::string content);
// Creates `path` whole, or returns false if it exists. Of several hosts that try at once, one succeeds.
bool create_once(const fs::path& path, std::string content, mode_t mode = 0666);

// Letters and digits that are hard to confuse, five random bits each.
std::string random_name(std::size_t length);

// False for NFS, Lustre and any other file system that is not known to belong to this host alone.
bool is_local_file_system(const fs::path& path);

}  // namespace trawl
