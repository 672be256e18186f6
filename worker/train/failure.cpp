#include "worker/train/failure.h"

#include <algorithm>
#include <new>

#include "common/protocol.h"
#include "worker/base/first_line.h"
#include "worker/base/unsupported.h"
#include "worker/train/ranks/communicator.h"

namespace trawl::worker {

FailureReport describe_failure(const std::exception& error) {
  const std::string remedy = "lower batch_size or the size of the samples or model, or ask for more memory";
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return {"oom", "out of host memory; " + remedy};
  const std::string message = first_line_of(error);
  if (dynamic_cast<const Unsupported*>(&error) != nullptr) return {"unsupported", message};
  if (dynamic_cast<const PeerLost*>(&error) != nullptr) return {"peer_lost", message};

  // Only the CUDA caching allocator has an exception type for any of these; the rest say so in words.
  const auto says = [&](const char* words) { return message.find(words) != std::string::npos; };
  if (const std::size_t at = message.find("DefaultCPUAllocator: "); at != std::string::npos) {
    return {"oom", "out of host memory (" + message.substr(at) + "); " + remedy};
  }
  if (std::ranges::any_of(protocol::kAllocationFailed, says)) {
    return {"oom", message + "; " + remedy};
  }
  if (says("Expected more than 1 value per channel")) {
    return {"failed",
            "batch normalisation is left with one value per channel; raise batch_size or image_size"};
  }
  if (says("No available kernel") || says("No viable backend for scaled_dot_product_attention")) {
    return {"unsupported", "fused_attention has no kernel for this device, precision and width of a head"};
  }
  return {"failed", message};
}

}  // namespace trawl::worker
