#include "worker/data/sets/packed_format.h"

#include <zlib.h>

#include <algorithm>

namespace trawl::worker::data {

std::uint32_t checksum_of(std::span<const PackEntry> index) {
  std::uint32_t checksum = 0;
  // zlib takes a length of 32 bits.
  while (!index.empty()) {
    const std::span<const PackEntry> part = index.first(std::min<std::size_t>(index.size(), 1 << 20));
    checksum = crc32(checksum, reinterpret_cast<const Bytef*>(part.data()), part.size_bytes());
    index = index.subspan(part.size());
  }
  return checksum;
}

}  // namespace trawl::worker::data
