#include "worker/runner/staging/page_cache.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "common/error.h"
#include "common/os/processes.h"
#include "common/text/units.h"

namespace trawl::runner {
namespace {

// The rest is left for the system, and for the machine's other users.
constexpr double kShareOfFreeMemory = 0.8;
// Links that lead in a circle end here.
constexpr int kDeepestFolder = 16;
constexpr double kMostlyFromStorage = 0.5;
constexpr double kPartlyFromStorage = 0.05;
// Bytes a second. A program that reads less is not reading a data set.
constexpr double kLeastDataRate = 100'000;

}  // namespace

PageCache::PageCache(const Strings& paths, std::function<bool()> keep_going)
    : keep_going_(std::move(keep_going)) {
  const auto add = [&](const fs::directory_entry& entry) {
    if (std::error_code broken_link; !entry.is_regular_file(broken_link)) return;
    files_.push_back(entry.path());
    bytes_ += static_cast<std::int64_t>(entry.file_size());
  };
  const auto options =
      fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied;
  try {
    for (const auto& path : paths) {
      if (fs::is_regular_file(path)) {
        add(fs::directory_entry(path));
        continue;
      }
      for (fs::recursive_directory_iterator entry(path, options), end; entry != end && keep_going_();
           ++entry) {
        if (entry.depth() >= kDeepestFolder) entry.disable_recursion_pending();
        add(*entry);
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw Failure(
        fmt::format("cannot list the data in {}: {}", error.path1().string(), error.code().message()));
  }
}

void PageCache::for_each_file(const std::function<void(int)>& action) const {
  for (auto path = files_.begin(); path != files_.end() && keep_going_(); ++path) {
    // Lock files come and go, and what we cannot read a trial cannot either.
    const int descriptor = ::open(path->c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) continue;
    action(descriptor);
    ::close(descriptor);
  }
}

void PageCache::evict() {
  is_filled_ = false;
  for_each_file([&](int descriptor) {
    // Pages that are not written out yet, as after staging, would stay.
    if (!is_synced_) ::fdatasync(descriptor);
    ::posix_fadvise(descriptor, 0, 0, POSIX_FADV_DONTNEED);
  });
  is_synced_ = true;
}

void PageCache::fill(std::int64_t room) {
  if (bytes_ > room) {
    throw Failure(
        fmt::format("'cache: warm' needs the data ({}) to fit in memory ({}); raise resources.mem, or "
                    "use a part of the data",
                    format_bytes(bytes_), format_bytes(room)));
  }
  if (std::exchange(is_filled_, true)) return;
  std::string buffer(kMebibyte, '\0');
  for_each_file([&](int descriptor) {
    while (::read(descriptor, buffer.data(), buffer.size()) > 0 && keep_going_()) {
    }
  });
}

void PageCache::bring_to(CacheState state, std::int64_t room) {
  return state == CacheState::kWarm ? fill(room) : evict();
}

std::int64_t spare_memory() {
  const auto available =
      static_cast<double>(std::min(1024 * proc_figure("/proc/meminfo", "MemAvailable:").value_or(0),
                                   cgroup_memory_limit().value_or(INT64_MAX)));
  return static_cast<std::int64_t>(kShareOfFreeMemory * available);
}

std::optional<CacheState> cache_state_of(const Measurements& figures, bool storage_is_counted,
                                         std::optional<CacheState> set_up) {
  if (!figures.contains("storage_bytes_per_s") || !figures.contains("read_bytes_per_s")) return set_up;
  const double storage = figures.at("storage_bytes_per_s");
  // Reading a mapped file counts only as storage.
  const double all = std::max({storage, figures.at("read_bytes_per_s"), kLeastDataRate});
  if (storage >= kMostlyFromStorage * all) return CacheState::kCold;
  if (storage >= kPartlyFromStorage * all) return CacheState::kMixed;
  if (!storage_is_counted) return set_up;
  return all > kLeastDataRate || set_up ? std::optional(CacheState::kWarm) : std::nullopt;
}

}  // namespace trawl::runner
