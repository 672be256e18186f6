// Files, and parts of files, that cannot be used.
#pragma once

#include <cstdint>
#include <mutex>
#include <stdexcept>
#include <string>
#include <unordered_set>
#include <vector>

namespace trawl::worker::data {

// One sample is at fault, and the others may be sound. what() is the cause alone.
struct CorruptData : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct CorruptItem {
  // A path, with the line, member or row where a file holds many samples.
  std::string name;
  std::string cause;
};

struct CorruptionReport {
  // Each item counts once, however many epochs meet it.
  std::uint64_t count = 0;
  // The first kNamedItems, in the order met.
  std::vector<CorruptItem> named;
};

// Safe to use from several threads.
class CorruptionLog {
 public:
  static constexpr std::size_t kNamedItems = 100;

  explicit CorruptionLog(bool fatal) : fatal_(fatal) {}

  // Throws std::runtime_error if corruption is fatal.
  void record(const CorruptItem& item);
  CorruptionReport report() const;
  // For a message that says why nothing is left: "; NAME: CAUSE", or nothing.
  std::string first_cause() const;

 private:
  bool fatal_;
  mutable std::mutex mutex_;
  std::unordered_set<std::size_t> name_hashes_;
  std::vector<CorruptItem> named_;
};

}  // namespace trawl::worker::data
