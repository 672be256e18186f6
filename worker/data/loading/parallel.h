// Spreads independent jobs over threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace trawl::worker::data {

// Calls `job(index, thread)` for each index below `count`, with `thread` below `threads`. After a failure no
// job is started, and that of the lowest index is thrown.
template <typename Job>
void run_in_parallel(std::uint64_t count, int threads, const Job& job) {
  std::atomic<std::uint64_t> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  std::uint64_t failed_index = count;
  const auto work = [&](int thread) {
    for (std::uint64_t index = next++; index < count; index = next++) {
      try {
        job(index, thread);
      } catch (...) {
        next = count;
        const std::lock_guard lock(mutex);
        if (index < failed_index) failure = std::current_exception();
        failed_index = std::min(failed_index, index);
      }
    }
  };
  {
    std::vector<std::jthread> others;
    const int useful = static_cast<int>(std::min<std::uint64_t>(threads, count));
    try {
      for (int thread = 1; thread < useful; ++thread) others.emplace_back(work, thread);
    } catch (const std::system_error&) {
      // Login nodes limit a user's threads. Those that did start do all the jobs.
    }
    work(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace trawl::worker::data
