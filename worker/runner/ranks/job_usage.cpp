#include "worker/runner/ranks/job_usage.h"

#include <numeric>

namespace trawl::runner {
namespace {

const Strings kPeakFigures = {"wall_s", "ram_peak", "ram", "gpu_memory_used"};
const Strings kAddedFigures = {"cpu_s", "storage_bytes", "storage_bytes_per_s", "read_bytes_per_s",
                               "gpu_energy_j"};
// Points times cards. It keeps a large job's record small.
constexpr std::size_t kMostCardPoints = 2000;

Measurements combine_figures(const std::vector<Measurements>& ranks) {
  std::map<std::string, std::vector<double>> by_name;
  for (const Measurements& figures : ranks) {
    for (const auto& [name, value] : figures) by_name[name].push_back(value);
  }
  Measurements combined;
  for (const auto& [name, values] : by_name) {
    const double sum = std::reduce(values.begin(), values.end());
    combined[name] = is_one_of(name, kPeakFigures)    ? std::ranges::max(values)
                     : is_one_of(name, kAddedFigures) ? sum
                                                      : sum / static_cast<double>(values.size());
  }
  return combined;
}

// Each point is a mean since the one before, so the first that is not earlier speaks for that moment.
Json combine_point(const std::vector<Usage>& ranks, const Json& seconds) {
  std::vector<Measurements> figures;
  Json gpus = Json::array();
  for (const Usage& rank : ranks) {
    if (rank.series.empty()) continue;
    const auto found = std::find_if(rank.series.begin(), rank.series.end() - 1,
                                    [&](const Json& point) { return point["seconds"] >= seconds; });
    Json point = *found;
    for (const Json& gpu : point.value("gpus", Json::array())) gpus.push_back(gpu);
    point.erase("gpus");
    figures.push_back(point);
  }
  Json point = combine_figures(figures);
  point["seconds"] = seconds;
  if (!gpus.empty()) point["gpus"] = gpus;
  return point;
}

}  // namespace

Usage combine_usage(const std::vector<Usage>& ranks) {
  if (ranks.size() < 2) return ranks.empty() ? Usage{} : ranks[0];
  Usage whole{.gpu_facts = ranks[0].gpu_facts};
  std::vector<Measurements> figures;
  for (const Usage& rank : ranks) {
    figures.push_back(rank.figures);
    whole.gpus += rank.gpus;
    whole.read_params = std::max(whole.read_params, rank.read_params);
    whole.has_fewer_cpus = whole.has_fewer_cpus || rank.has_fewer_cpus;
    for (const Json& uuid : rank.gpu_facts.value("gpu_uuids", Json::array())) {
      if (!is_one_of(uuid, whole.gpu_facts["gpu_uuids"])) whole.gpu_facts["gpu_uuids"].push_back(uuid);
    }
  }
  whole.figures = combine_figures(figures);
  const Json& times = ranks[0].series;
  for (std::size_t i = 0; i < times.size(); i += 1 + times.size() * whole.gpus / kMostCardPoints)
    whole.series.push_back(combine_point(ranks, times[i]["seconds"]));
  return whole;
}

void share_among_own_ranks(Usage& usage, const TrialOrder& trial) {
  if (trial.resources.ranks() == 1) return;
  for (const char* name : {"cpu_cores", "ram_peak"}) {
    if (usage.figures.contains(name)) usage.figures[name] /= trial.resources.ranks_per_node;
  }
  for (Json& point : usage.series) {
    for (const char* name : {"cpu_cores", "ram"}) {
      if (point.contains(name)) point[name] = point[name].get<double>() / trial.resources.ranks_per_node;
    }
  }
  if (trial.resources.nodes > 1)
    std::erase_if(usage.figures, [](const auto& figure) { return is_one_of(figure.first, kAddedFigures); });
}

}  // namespace trawl::runner
