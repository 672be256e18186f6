#include "worker/runner/protection/mounts.h"

#include <fmt/format.h>
#include <sys/sysmacros.h>

#include <boost/algorithm/string/replace.hpp>
#include <fstream>

#include "worker/runner/protection/policy.h"

namespace trawl::protection {
namespace {

struct Mount {
  std::string device;
  // The folder of that file system which is shown, and where.
  std::string folder;
  std::string point;
};

std::vector<Mount> mounts_of(const std::string& process) {
  const auto as_path = [](const std::string& field) {
    return field == "/" ? "" : boost::replace_all_copy(field, "\\040", " ");
  };
  std::vector<Mount> mounts;
  std::ifstream table("/proc/" + process + "/mountinfo");
  for (std::string line; std::getline(table, line);) {
    const Strings fields = split(line, ' ');
    mounts.push_back({fields.at(2), as_path(fields.at(3)), as_path(fields.at(4))});
  }
  return mounts;
}

// Of several, the same name if it can be, and else that of the nearest mount.
std::optional<std::string> outside_name(const Mount& inside, const std::vector<Mount>& outside) {
  const Mount* nearest = nullptr;
  const auto name_under = [&](const Mount& mount) {
    return mount.point + inside.folder.substr(mount.folder.size());
  };
  for (const Mount& mount : outside) {
    if (mount.device != inside.device || !is_within(inside.folder, mount.folder)) continue;
    if (name_under(mount) == inside.point) return inside.point;
    if (nearest == nullptr || mount.folder.size() > nearest->folder.size()) nearest = &mount;
  }
  return nearest == nullptr ? std::nullopt : std::optional(name_under(*nearest));
}

}  // namespace

const OutsideNames* Mounts::outside_names(pid_t process) {
  if (!has_container_) return nullptr;
  const auto [names, is_new] = known_.try_emplace(process);
  if (!is_new) return &names->second;
  const std::vector<Mount> outside = mounts_of("self");
  for (const Mount& mount : mounts_of(std::to_string(process)))
    names->second[mount.point] = outside_name(mount, outside).value_or(mount.point);
  return &names->second;
}

std::string name_inside(const std::string& outside, const OutsideNames& names) {
  std::string inside = outside;
  std::size_t nearest = 0;
  for (const auto& [point, folder] : names) {
    if (!is_within(outside, folder) || folder.size() < nearest + (point == folder ? 0 : 1)) continue;
    nearest = folder.size();
    inside = point + outside.substr(folder.size());
  }
  return inside;
}

bool is_mounted_outside(dev_t device) {
  return std::ranges::count(mounts_of("self"), fmt::format("{}:{}", major(device), minor(device)),
                            &Mount::device) > 0;
}

}  // namespace trawl::protection
