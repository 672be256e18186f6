#include "worker/runner/trial/file_tail.h"

#include <fcntl.h>

namespace trawl::runner {

std::string FileTail::read(bool is_over) {
  // NFS shows what another node has written only to a reader who opens the file afresh.
  const File file(path_, O_RDONLY | O_CREAT);
  std::string lines = file.read(offset_, kLongestLine);
  size_ = file.size();
  const std::size_t whole = lines.find_last_of(line_ends_) + 1;
  if (whole > 0 || (!is_over && std::ssize(lines) < kLongestLine)) lines.resize(whole);
  offset_ += std::ssize(lines);
  return lines;
}

}  // namespace trawl::runner
