#include "worker/train/failure.h"

#include <c10/util/Exception.h>

#include <new>

namespace trawl::worker {

Failure describe_failure(const std::exception& error) {
  const std::string remedy =
      "lower batch_size, image_size, num_workers or prefetch_factor, or ask for more memory";
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return {true, "out of host memory; " + remedy};

  const auto* torch_error = dynamic_cast<const c10::Error*>(&error);
  std::string message = torch_error != nullptr ? torch_error->what_without_backtrace() : error.what();
  message = message.substr(0, message.find('\n'));
  if (torch_error == nullptr) return {false, message};

  // Only the CUDA caching allocator has an exception type for this; the rest say so in words.
  if (const std::size_t at = message.find("DefaultCPUAllocator: "); at != std::string::npos) {
    return {true, "out of host memory (" + message.substr(at) + "); " + remedy};
  }
  if (message.find("out of memory") != std::string::npos ||
      message.find("ALLOC_FAILED") != std::string::npos ||
      message.find("ALLOCATION_FAILED") != std::string::npos) {
    return {true, message + "; " + remedy};
  }
  if (message.starts_with("Expected more than 1 value per channel")) {
    return {false, "batch normalisation is left with one value per channel; raise batch_size or image_size"};
  }
  return {false, message};
}

}  // namespace trawl::worker
