// Lists a folder in which the trial has changed something, in place of the kernel.
#pragma once

#include <deque>

#include "worker/runner/protection/call.h"
#include "worker/runner/protection/view.h"

namespace trawl::protection {

class Listings {
 public:
  // For getdents and getdents64.
  void answer(Call& call, const View& view);

 private:
  struct Listing {
    std::string folder;
    std::deque<ListedName> left;
  };

  // By process and descriptor.
  std::map<std::pair<pid_t, int>, Listing> listings_;
};

}  // namespace trawl::protection
