// The IDX format of MNIST: a big-endian header, then an array.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace trawl::worker::data {

struct IdxArray {
  std::vector<int> dimensions;
  std::vector<std::uint8_t> values;
};

// Reads an array of unsigned bytes with `rank` dimensions, gzipped or not. Throws unless the data agrees with
// the header.
IdxArray read_idx_file(const std::filesystem::path& path, int rank);

}  // namespace trawl::worker::data
