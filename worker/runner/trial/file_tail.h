// Follows a file that another process appends lines to.
#pragma once

#include "common/os/files.h"

namespace trawl::runner {

inline constexpr std::int64_t kLongestLine = 1 << 20;
// Of what one trial prints, and of the events that wait to be read.
inline constexpr std::int64_t kLargestLog = 256 << 20;

class FileTail {
 public:
  explicit FileTail(fs::path path, const char* line_ends = "\n")
      : path_(std::move(path)), line_ends_(line_ends) {}

  // The next whole lines, or the start of one that is too long. With `is_over`, a last line needs no end.
  std::string read(bool is_over = false);
  // As of the last read.
  std::int64_t unread() const { return size_ - offset_; }

 private:
  fs::path path_;
  const char* line_ends_;
  std::int64_t offset_ = 0;
  std::int64_t size_ = 0;
};

}  // namespace trawl::runner
