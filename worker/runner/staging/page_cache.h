// Puts a data set into this node's page cache, or takes it out, with no need for root.
#pragma once

#include <functional>

#include "common/trial/trial.h"

namespace trawl::runner {

class PageCache {
 public:
  // Lists the files, following links. Work is cut short once `keep_going` says no. Throws Failure.
  PageCache(const Strings& paths, std::function<bool()> keep_going);

  void evict();
  // For "warm" it reads it all, unless it did so last, and throws Failure if that is more than `room` bytes.
  void bring_to(CacheState state, std::int64_t room);

 private:
  void fill(std::int64_t room);
  void for_each_file(const std::function<void(int descriptor)>& action) const;

  std::function<bool()> keep_going_;
  std::vector<std::string> files_;
  std::int64_t bytes_ = 0;
  bool is_filled_ = false;
  bool is_synced_ = false;
};

// What a trial with no limit of its own may take of this node's memory.
std::int64_t spare_memory();

// By the share of a trial's reading that reached storage. Where the kernel does not count that, as on some
// network file systems, it is the state that was set up, if any.
std::optional<CacheState> cache_state_of(const Measurements& figures, bool storage_is_counted,
                                         std::optional<CacheState> set_up);

}  // namespace trawl::runner
