#include "orchestrator/analysis/waits.h"

#include <boost/math/statistics/univariate_statistics.hpp>
#include <cmath>

namespace trawl::analysis {

std::vector<Json> summarise_waits(const store::Rows& waits) {
  struct Group {
    std::vector<double> seconds;
    int never_started = 0;
    Json at_least;
  };
  std::map<std::pair<std::string, std::string>, Group> groups;
  for (const store::Row& wait : waits) {
    Group& group = groups[{wait["cluster"], wait["gpu"]}];
    if (!wait["wait_s"].is_null()) group.seconds.push_back(wait["wait_s"]);
    if (wait["started"].is_null()) ++group.never_started;
    group.at_least = std::max(group.at_least, wait["wait_at_least_s"]);
  }
  std::vector<Json> summaries;
  for (auto& [key, group] : groups) {
    auto& seconds = group.seconds;
    Json& summary = summaries.emplace_back(Json{{"cluster", key.first},
                                                {"gpu", key.second},
                                                {"count", seconds.size()},
                                                {"never_started", group.never_started},
                                                {"at_least_s", group.at_least},
                                                {"median_s", nullptr},
                                                {"p90_s", nullptr},
                                                {"max_s", nullptr}});
    if (seconds.empty()) continue;
    summary["median_s"] = boost::math::statistics::median(seconds);
    std::ranges::sort(seconds);
    summary["p90_s"] = seconds[(9 * seconds.size() + 9) / 10 - 1];
    summary["max_s"] = seconds.back();
  }
  return summaries;
}

}  // namespace trawl::analysis
