#pragma once

#include <ATen/ATen.h>

namespace trawl::worker {

// A user's numbers come on any scale, and large ones would make training diverge. This leaves small values
// nearly as they are, and takes the logarithm of the others.
inline at::Tensor squash(const at::Tensor& values) { return values.asinh(); }

}  // namespace trawl::worker
