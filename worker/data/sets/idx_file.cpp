#include "worker/data/sets/idx_file.h"

#include <algorithm>
#include <array>
#include <climits>
#include <string>

#include "worker/data/images/image_decoder.h"
#include "worker/data/loading/corruption.h"
#include "worker/data/loading/gzip_stream.h"

namespace trawl::worker::data {
namespace {

constexpr std::uint32_t kIdxUnsignedBytes = 0x0800;
constexpr std::size_t kIdxChunkBytes = std::size_t{1} << 20;
// The whole array is kept in memory.
constexpr std::size_t kMostIdxBytes = std::size_t{16} << 30;

std::uint32_t read_idx_word(GzipStream& stream) {
  std::array<std::uint8_t, 4> bytes{};
  if (stream.read(bytes.data(), bytes.size()) < bytes.size())
    throw CorruptData("it ends inside its IDX header");
  std::uint32_t word = 0;
  for (const std::uint8_t byte : bytes) word = word << 8 | byte;
  return word;
}

IdxArray read_idx_array(GzipStream stream, int rank) {
  if (read_idx_word(stream) != kIdxUnsignedBytes + rank) {
    throw CorruptData("it is not an IDX array of unsigned bytes with " + std::to_string(rank) +
                      " dimension(s)");
  }
  IdxArray array;
  std::size_t promised = 1;
  for (int axis = 0; axis < rank; ++axis) {
    const std::uint32_t length = read_idx_word(stream);
    if (length == 0 || length > INT_MAX || __builtin_mul_overflow(promised, length, &promised)) {
      throw CorruptData("it has an impossible dimension, " + std::to_string(length) + ", in its IDX header");
    }
    array.dimensions.push_back(static_cast<int>(length));
  }

  if (promised > kMostIdxBytes) {
    throw CorruptData("its header promises " + std::to_string(promised) +
                      " bytes, above the limit of 16 GiB");
  }
  if (rank == 3) check_image_size({array.dimensions[2], array.dimensions[1]});

  // Memory follows the data, so that a wrong header is not mistaken for a lack of memory. The extra chunk
  // lets the caller add slack without a copy.
  array.values.reserve(std::min(promised, 256 * kIdxChunkBytes) + kIdxChunkBytes);
  while (array.values.size() < promised) {
    const std::size_t held = array.values.size();
    const std::size_t wanted = std::min(kIdxChunkBytes, promised - held);
    array.values.resize(held + wanted);
    if (const std::size_t got = stream.read(&array.values[held], wanted); got < wanted) {
      throw CorruptData("it is truncated: its header promises " + std::to_string(promised) +
                        " bytes and it holds " + std::to_string(held + got));
    }
  }
  if (std::uint8_t extra = 0; stream.read(&extra, 1) > 0) {
    throw CorruptData("it holds more than the " + std::to_string(promised) +
                      " bytes that its header promises");
  }
  return array;
}

}  // namespace

IdxArray read_idx_file(const std::filesystem::path& path, int rank) {
  try {
    return read_idx_array(GzipStream(path), rank);
  } catch (const CorruptData& error) {
    throw std::runtime_error("cannot read " + path.string() + ": " + error.what() + "; fetch the file again");
  }
}

}  // namespace trawl::worker::data
