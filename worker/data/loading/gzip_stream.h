// Reads a file from start to end, unzipping it if it is gzipped.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

struct gzFile_s;

namespace trawl::worker::data {

// Faults of the file are thrown as CorruptData.
class GzipStream {
 public:
  explicit GzipStream(const std::string& path);

  // Fewer than `count` only at the end. A stream that was cut short throws once what it holds has been read.
  std::size_t read(void* bytes, std::size_t count);

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  int error_ = 0;
};

}  // namespace trawl::worker::data
