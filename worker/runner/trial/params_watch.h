// Notices whether any process opens a trial's file of parameters.
#pragma once

#include <optional>

#include "common/os/files.h"

namespace trawl::runner {

// One at a time in a process.
class ParamsWatch {
 public:
  explicit ParamsWatch(const fs::path& file);

  // Nothing if the kernel could not watch it.
  std::optional<bool> was_opened();

 private:
  int watch_;
  bool was_opened_ = false;
};

}  // namespace trawl::runner
