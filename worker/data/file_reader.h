#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace trawl::worker {

// Reads whole files into one reused buffer.
class FileReader {
 public:
  // The result lasts until the next call. Throws std::system_error.
  std::span<const std::uint8_t> read(const std::string& path);

 private:
  std::vector<std::uint8_t> buffer_;
};

}  // namespace trawl::worker
