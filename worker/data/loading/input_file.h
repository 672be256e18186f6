// Reading files. Faults of the file are thrown as CorruptData, which leaves naming it to the caller.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "worker/data/loading/corruption.h"

namespace trawl::worker::data {

// A regular file, read at any offset.
class InputFile {
 public:
  explicit InputFile(const std::string& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  int descriptor() const { return descriptor_; }
  std::uint64_t size() const { return size_; }
  // Fills all of `bytes`.
  void read(std::uint64_t offset, std::span<std::uint8_t> bytes) const;

 private:
  int descriptor_;
  std::uint64_t size_ = 0;
};

class MappedFile {
 public:
  // `random_access` stops the system from reading ahead.
  MappedFile(const std::string& path, bool random_access);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::uint8_t> bytes() const { return bytes_; }
  // Returns once `part` of bytes() is in memory, so that the wait for the disk counts as reading.
  static void fetch(std::span<const std::uint8_t> part);

 private:
  std::span<const std::uint8_t> bytes_;
};

// For a file that the data set cannot do without.
template <typename Action>
auto naming_file(const std::string& path, const Action& action) {
  try {
    return action();
  } catch (const CorruptData& error) {
    throw std::runtime_error("cannot read " + path + ": " + error.what());
  }
}

}  // namespace trawl::worker::data
