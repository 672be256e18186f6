#pragma once

#include <optional>
#include <string_view>

#include "worker/base/torch_compat.h"

namespace trawl::worker {

// Python's `with torch.autocast(...)`. It does nothing for fp32 and tf32.
class AutocastScope {
 public:
  AutocastScope(c10::DeviceType device, std::string_view precision) : device_(device) {
    if (precision == "bf16") type_ = at::kBFloat16;
    if (precision == "fp16") type_ = at::kHalf;
    if (type_) compat::set_autocast(device_, true, *type_);
  }
  AutocastScope(const AutocastScope&) = delete;
  AutocastScope& operator=(const AutocastScope&) = delete;
  ~AutocastScope() {
    if (!type_) return;
    compat::set_autocast(device_, false, *type_);
    // Otherwise every later step would reuse this step's casts of the weights, and a graph would capture
    // none.
    at::autocast::clear_cache();
  }

 private:
  c10::DeviceType device_;
  std::optional<at::ScalarType> type_;
};

}  // namespace trawl::worker
