// A NumPy .npy file of real numbers, mapped into memory: versions 1 to 3, either byte order, C or Fortran
// order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "worker/data/loading/input_file.h"

namespace trawl::worker::data {

inline constexpr std::size_t kMostNpyHeaderBytes = 1 << 16;

struct NpyAxis {
  std::int64_t length = 1;
  // In bytes.
  std::int64_t stride = 0;
};

// Converts the values along `axis`, from `start`.
using NpyConverter = void (*)(const std::uint8_t* start, NpyAxis axis, float* output);

class NpyFile {
 public:
  // Throws CorruptData.
  NpyFile(const std::string& path, bool random_access);

  const std::uint8_t* values() const { return values_; }
  // None is empty.
  const std::vector<NpyAxis>& axes() const { return axes_; }
  // As NumPy prints it.
  std::string shape() const;
  bool holds_integers() const { return holds_integers_; }
  NpyConverter converter() const { return converter_; }

 private:
  MappedFile file_;
  const std::uint8_t* values_ = nullptr;
  std::vector<NpyAxis> axes_;
  bool holds_integers_ = false;
  NpyConverter converter_ = nullptr;
};

}  // namespace trawl::worker::data
