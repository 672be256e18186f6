// The lines of a UTF-8 text file, gzipped or not, whether they end in LF, CR LF, CR or nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "worker/data/loading/gzip_stream.h"

namespace trawl::worker::data {

// Faults of the file are thrown as CorruptData, and so is a file that is not text.
class LineReader {
 public:
  LineReader(const std::string& path, std::uint64_t most_line_bytes);

  // Without its ending. It lasts until the next call.
  std::optional<std::string_view> next();
  // That of the last line, from 1.
  std::uint64_t number() const { return number_; }

 private:
  bool read_more();

  GzipStream stream_;
  std::uint64_t most_line_bytes_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::uint64_t number_ = 0;
  bool after_return_ = false;
};

}  // namespace trawl::worker::data
