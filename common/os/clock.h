// The two clocks, in seconds.
#pragma once

#include <chrono>
#include <thread>

namespace trawl {

// Seconds since 1970, for records.
inline double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// Seconds that never jump, for deadlines.
inline double steady_time() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline void sleep_for(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

}  // namespace trawl
