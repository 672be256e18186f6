// Random numbers that depend only on a seed and a position, so that no result depends on which thread ran,
// or on the standard library's distributions.
#pragma once

#include <cstdint>

namespace trawl::worker::data {

inline constexpr std::uint64_t kGoldenGamma = 0x9E3779B97F4A7C15;

// The SplitMix64 hash of `position` in the sequence that `seed` names.
constexpr std::uint64_t hash_at(std::uint64_t seed, std::uint64_t position) {
  std::uint64_t bits = seed + (position + 1) * kGoldenGamma;
  bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
  return bits ^ (bits >> 31);
}

class Random {
 public:
  explicit Random(std::uint64_t seed) : seed_(seed) {}

  // In [low, high).
  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(next() >> 11) * 0x1p-53;
  }
  // In [0, count).
  int below(int count) { return static_cast<int>(next() % static_cast<std::uint64_t>(count)); }

 private:
  std::uint64_t next() { return hash_at(seed_, drawn_++); }

  std::uint64_t seed_;
  std::uint64_t drawn_ = 0;
};

}  // namespace trawl::worker::data
