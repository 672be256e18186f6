// Lists the files in an uncompressed tar archive (ustar, pax or GNU), with where their bytes lie.
//
// This is not libarchive, because compute nodes often lack its headers, and because an index for random
// access needs only the headers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "worker/data/loading/input_file.h"

namespace trawl::worker::data {

// For a long name, or a member's pax records.
inline constexpr std::uint64_t kMostTarHeaderBytes = 1 << 20;

struct TarMember {
  std::string name;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  // A hard link has no bytes of its own, and names an earlier member here.
  std::string same_as;
};

// Faults of the archive are thrown as CorruptData.
class TarWalker {
 public:
  explicit TarWalker(const std::string& path) : file_(path) {}

  // The next file or hard link. Folders, symbolic links and the like are passed over.
  std::optional<TarMember> next();

  // Lasts until the next call. Bytes near the last header cost no further read.
  std::string_view read(std::uint64_t offset, std::uint64_t bytes);

 private:
  InputFile file_;
  std::uint64_t position_ = 0;
  std::uint64_t window_offset_ = 0;
  std::vector<std::uint8_t> window_;
};

}  // namespace trawl::worker::data
