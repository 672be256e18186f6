#include "orchestrator/control/lease.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>

#include "common/os/clock.h"
#include "common/text/text.h"
#include "common/text/units.h"

namespace trawl::control {
namespace {

// Well above the longest that a controller waits for a scheduler, and above any sane difference between
// clocks.
constexpr double kExpiry = 5 * kMinute;

// A lease's file is dated to one of these once it is given up. Not to 0, which sshfs takes for "now".
constexpr time_t kAbandonedAt = 1;
constexpr time_t kReleasedAt = 2;

struct Standing {
  int number = 0;
  bool released = false;
  std::optional<ProcessIdentity> live_holder;
};

fs::path lease_file(const fs::path& folder, int number) { return folder / std::to_string(number); }

void backdate(const fs::path& file, time_t seconds) {
  const std::array<timespec, 2> times{{{seconds, 0}, {seconds, 0}}};
  ::utimensat(AT_FDCWD, file.c_str(), times.data(), 0);
}

int highest_number(const fs::path& folder) {
  int highest = 0;
  for (const auto& entry : fs::directory_iterator(folder)) {
    highest = std::max(highest, static_cast<int>(to_number(entry.path().filename().string()).value_or(0)));
  }
  return highest;
}

Standing read_standing(const fs::path& folder) {
  while (true) {
    const int number = highest_number(folder);
    if (number == 0) return {};
    try {
      const File file(lease_file(folder, number), O_RDONLY);
      struct stat status {};
      ::fstat(file.descriptor(), &status);
      const ProcessIdentity holder = Json::parse(file.read());
      const bool alive = wall_time() - static_cast<double>(status.st_mtime) < kExpiry &&
                         (!holder.is_on_this_host() || holder.is_alive());
      return {number, status.st_mtime == kReleasedAt, alive ? std::optional(holder) : std::nullopt};
    } catch (const Failure&) {
      // A successor removes the file that it replaces.
      if (highest_number(folder) == number) throw;
    }
  }
}

}  // namespace

std::optional<ProcessIdentity> Lease::holder(const fs::path& folder) {
  return read_standing(folder).live_holder;
}

std::optional<Lease> Lease::acquire(const fs::path& folder) {
  const Standing standing = read_standing(folder);
  if (standing.live_holder) return std::nullopt;
  const int number = standing.number + 1;
  // A slow contender can make a number that was used and removed meanwhile, hence the second look.
  if (!create_once(lease_file(folder, number), dump(Json(ProcessIdentity::current()))) ||
      highest_number(folder) != number)
    return std::nullopt;
  std::error_code already_gone;
  fs::remove(lease_file(folder, standing.number), already_gone);
  return Lease(folder, number, standing.released);
}

void Lease::renew() const {
  // The name is looked up as well, because a listing may come from a cache.
  if (fs::exists(lease_file(folder_, number_ + 1)) || highest_number(folder_) != number_) throw LeaseLost();
  ::utimensat(AT_FDCWD, lease_file(folder_, number_).c_str(), nullptr, 0);
}

void Lease::abandon() const { backdate(lease_file(folder_, number_), kAbandonedAt); }

void Lease::release() const { backdate(lease_file(folder_, number_), kReleasedAt); }

}  // namespace trawl::control
