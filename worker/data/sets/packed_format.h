// The file that `trawl-worker pack` writes: a header, the images, at least kSlackBytes of padding, and an
// index. Later releases must open it, so a change to any of this needs a new version, and the old one kept
// readable.
//
// An image is its rows from the top. A row is its red bytes, then its green, then its blue: the resize needs
// no shuffling, and a crop is one stretch of the file.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

namespace trawl::worker::data {

static_assert(std::endian::native == std::endian::little, "the structures are stored as they are in memory");

inline constexpr std::array<char, 8> kPackMagic = {'T', 'R', 'A', 'W', 'L', 'P', 'A', 'K'};
inline constexpr std::uint32_t kPackVersion = 1;
inline constexpr int kPackChannels = 3;

struct PackHeader {
  std::array<char, 8> magic = kPackMagic;
  std::uint32_t version = kPackVersion;
  std::uint32_t classes = 0;
  std::uint64_t samples = 0;
  // A multiple of 8. The index runs to the end of the file.
  std::uint64_t index_offset = 0;
  // zlib's CRC-32.
  std::uint32_t index_checksum = 0;
  std::array<std::uint32_t, 7> reserved{};
};
static_assert(sizeof(PackHeader) == 64);

struct PackEntry {
  std::uint64_t offset = 0;
  std::uint16_t width = 0;
  std::uint16_t height = 0;
  std::uint32_t label = 0;

  std::uint64_t bytes() const { return std::uint64_t{kPackChannels} * width * height; }
};
static_assert(sizeof(PackEntry) == 16);

std::uint32_t checksum_of(std::span<const PackEntry> index);

}  // namespace trawl::worker::data
