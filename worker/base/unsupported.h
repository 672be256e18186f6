#pragma once

#include <stdexcept>

namespace trawl::worker {

// The trial asks for something that this device, build or model cannot do. The message names the parameter.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace trawl::worker
