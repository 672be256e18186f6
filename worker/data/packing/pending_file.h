// A file that appears under its name only once it is complete, so that a trial never maps half of one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace trawl::worker::data {

class PendingFile {
 public:
  explicit PendingFile(std::string path);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  // Removes what was not published.
  ~PendingFile();

  // Several threads may write at once.
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void publish();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string temporary_;
  int descriptor_;
};

}  // namespace trawl::worker::data
