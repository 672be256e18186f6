#include "worker/data/sets/line_reader.h"

#include <algorithm>

#include "worker/data/loading/corruption.h"

namespace trawl::worker::data {

LineReader::LineReader(const std::string& path, std::uint64_t most_line_bytes)
    : stream_(path), most_line_bytes_(most_line_bytes) {
  read_more();
  if (buffer_.starts_with("\xEF\xBB\xBF")) start_ = 3;
  if (buffer_.starts_with("\xFF\xFE") || buffer_.starts_with("\xFE\xFF")) {
    throw CorruptData("it is UTF-16 or UTF-32, so convert it to UTF-8");
  }
  // Real corpora have a stray zero here and there. Compressed files have one in 256 bytes, and archives more.
  if (std::ranges::count(buffer_, '\0') > 1 + std::ssize(buffer_) / 512) {
    throw CorruptData("it is neither UTF-8 text nor gzipped text");
  }
}

std::optional<std::string_view> LineReader::next() {
  if (after_return_ && (start_ < buffer_.size() || read_more()) && buffer_[start_] == '\n') ++start_;
  std::size_t length = 0;
  while (true) {
    const std::string_view rest = std::string_view(buffer_).substr(start_);
    const auto ends_line = [](char byte) { return byte == '\n' || byte == '\r'; };
    length = std::find_if(rest.begin() + length, rest.end(), ends_line) - rest.begin();
    if (length > most_line_bytes_) {
      throw CorruptData("line " + std::to_string(number_ + 1) + " is longer than the limit of " +
                        std::to_string(most_line_bytes_) + " bytes");
    }
    if (length < rest.size() || !read_more()) break;
  }
  if (start_ == buffer_.size()) return std::nullopt;
  const std::string_view line(&buffer_[start_], length);
  after_return_ = buffer_[start_ + length] == '\r';
  start_ = std::min(buffer_.size(), start_ + length + 1);
  ++number_;
  return line;
}

bool LineReader::read_more() {
  constexpr std::size_t kChunkBytes = 1 << 16;
  buffer_.erase(0, start_);
  start_ = 0;
  const std::size_t held = buffer_.size();
  buffer_.resize(held + kChunkBytes);
  buffer_.resize(held + stream_.read(&buffer_[held], kChunkBytes));
  return buffer_.size() > held;
}

}  // namespace trawl::worker::data
