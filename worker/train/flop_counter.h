#pragma once

#include <functional>

namespace trawl::worker {

// Runs `work`, and returns the floating-point operations of the matrix products, convolutions, attention and
// recurrent layers that it ran on this thread. Watching the operators serves TorchScript models too.
double count_flops(const std::function<void()>& work);

}  // namespace trawl::worker
