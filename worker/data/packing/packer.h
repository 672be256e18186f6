// Decodes and shrinks every image once, into the format of packed_format.h.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "worker/data/loading/phases.h"
#include "worker/data/sets/image_source.h"

namespace trawl::worker::data {

struct PackOptions {
  // Larger images are shrunk until their shorter side is this long.
  int size = 256;
  int threads = 1;
  // Told now and then how many images are done. It may throw to stop the work.
  std::function<void(std::uint64_t done)> on_progress;
};

struct PackResult {
  std::uint64_t images = 0;
  std::uint64_t bytes = 0;
  // Writing counts as collating.
  PhaseSeconds seconds{};
};

// The file's bytes do not depend on the threads. Corrupt images are left out.
PackResult pack_images(const ImageSource& source, CorruptionLog& corruption, const std::string& path,
                       const PackOptions& options);

}  // namespace trawl::worker::data
