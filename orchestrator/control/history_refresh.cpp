#include "orchestrator/control/history_refresh.h"

#include <fcntl.h>

#include <chrono>

#include "common/error.h"
#include "common/os/clock.h"
#include "orchestrator/control/queue_questions.h"
#include "orchestrator/plan/waits.h"

namespace trawl::control {
namespace {

// Its time is that of the latest try, and it holds that try's errors.
fs::path refresh_stamp(const fs::path& store, const std::string& cluster) {
  return store::imported_waits_file(store, cluster).replace_extension(".asked");
}

fs::file_time_type last_written(const fs::path& path) {
  std::error_code missing;
  const fs::file_time_type time = fs::last_write_time(path, missing);
  return missing ? fs::file_time_type::min() : time;
}

}  // namespace

std::optional<Child> start_history_refresh(const fs::path& program, const store::SweepFolder& folder,
                                           const spec::Site& site) {
  constexpr std::chrono::hours kFreshFor{12};
  if (site.is_local() || !site.ask_queue) return std::nullopt;
  const fs::path stamp = refresh_stamp(folder.store(), site.name);
  const auto latest =
      std::max(last_written(stamp), last_written(store::imported_waits_file(folder.store(), site.name)));
  if (latest > fs::file_time_type::clock::now() - kFreshFor) return std::nullopt;
  try {
    store::Store(folder.store()).create();
    replace_file(stamp, "");
    const File log(stamp, O_WRONLY | O_APPEND);
    return Child({{program, "refresh-waits", "--store", folder.store(), folder.id(), site.name}}, log, log);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

void refresh_history(const store::SweepFolder& folder, const std::string& cluster) {
  constexpr double kPatience = 45, kPatienceForLess = 15, kShortHistory = 2 * kDay;
  const store::Store store(folder.store());
  for (const spec::Cluster& one : folder.read_spec().clusters) {
    if (one.site.name != cluster) continue;
    const double began = steady_time();
    try {
      import_waits(store, one.site, wall_time() - plan::kUsualHistory, kPatience);
    } catch (const Failure&) {
      // Only a history that was too long to list is worth a second question.
      if (steady_time() - began < kPatience) throw;
      import_waits(store, one.site, wall_time() - kShortHistory, kPatienceForLess);
    }
  }
}

std::optional<std::string> history_refresh_problem(const fs::path& store, const std::string& cluster) {
  const fs::path stamp = refresh_stamp(store, cluster);
  if (last_written(stamp) <= last_written(store::imported_waits_file(store, cluster))) return std::nullopt;
  const Strings lines = lines_of(read_file(stamp));
  if (lines.empty()) return std::nullopt;
  constexpr std::string_view kPrefix = "trawl: ";
  return lines.back().substr(lines.back().starts_with(kPrefix) ? kPrefix.size() : 0);
}

}  // namespace trawl::control
