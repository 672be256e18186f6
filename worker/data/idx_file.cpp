#include "worker/data/idx_file.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>

namespace trawl::worker {
namespace {

constexpr std::uint32_t kUnsignedBytes = 0x0800;
constexpr std::size_t kChunkBytes = std::size_t{1} << 20;

// zlib passes a file that is not compressed straight through.
class IdxStream {
 public:
  explicit IdxStream(const std::filesystem::path& path)
      : path_(path), file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) throw std::runtime_error("cannot open " + path_ + ": " + std::strerror(errno));
  }

  [[noreturn]] void fail(const std::string& cause) const {
    throw std::runtime_error(path_ + " " + cause + "; fetch the file again");
  }

  std::size_t read(std::uint8_t* bytes, std::size_t count) {
    const int got = gzread(file_.get(), bytes, count);
    if (got < 0) fail("cannot be read or unzipped");
    return got;
  }

  std::uint32_t read_header_word() {
    std::array<std::uint8_t, 4> bytes{};
    if (read(bytes.data(), bytes.size()) < bytes.size()) fail("ends inside its IDX header");
    std::uint32_t word = 0;
    for (const std::uint8_t byte : bytes) word = word << 8 | byte;
    return word;
  }

 private:
  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

}  // namespace

IdxArray read_idx_file(const std::filesystem::path& path, int rank) {
  IdxStream stream(path);
  if (stream.read_header_word() != kUnsignedBytes + rank) {
    stream.fail("is not an IDX array of unsigned bytes with " + std::to_string(rank) + " dimension(s)");
  }
  IdxArray array;
  std::size_t promised = 1;
  for (int axis = 0; axis < rank; ++axis) {
    const std::uint32_t length = stream.read_header_word();
    if (length == 0 || length > INT_MAX || __builtin_mul_overflow(promised, length, &promised)) {
      stream.fail("has an impossible dimension, " + std::to_string(length) + ", in its IDX header");
    }
    array.dimensions.push_back(static_cast<int>(length));
  }

  // Memory follows the data, so that a wrong header is not mistaken for a lack of memory.
  array.values.reserve(std::min(promised, 256 * kChunkBytes));
  while (array.values.size() < promised) {
    const std::size_t held = array.values.size();
    const std::size_t wanted = std::min(kChunkBytes, promised - held);
    array.values.resize(held + wanted);
    if (const std::size_t got = stream.read(&array.values[held], wanted); got < wanted) {
      stream.fail("is truncated: its header promises " + std::to_string(promised) + " bytes and it holds " +
                  std::to_string(held + got));
    }
  }
  if (std::uint8_t extra = 0; stream.read(&extra, 1) > 0) {
    stream.fail("holds more than the " + std::to_string(promised) + " bytes that its header promises");
  }
  return array;
}

}  // namespace trawl::worker
