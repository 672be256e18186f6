#include "orchestrator/store/waits.h"

#include <fmt/format.h>

#include <set>

#include "common/error.h"
#include "orchestrator/store/database.h"

namespace trawl::store {
namespace {

constexpr int kImportedWaitsFormat = 1;

Waits read_waits_file(const fs::path& path) {
  try {
    const Json content = Json::parse(read_file(path));
    if (content.at("format") > kImportedWaitsFormat)
      throw Failure(fmt::format("{} is from a newer trawl; use that version", path.string()));
    return content.at("waits");
  } catch (const Json::exception&) {
    throw Failure(
        fmt::format("{} is damaged; delete it, and run 'trawl waits --import' again", path.string()));
  }
}

}  // namespace

Waits load_own_waits(const Database& database, const std::optional<std::string>& sweep, double now) {
  Json values = {{"now", now}, {"mark", kOwnLimitMark}};
  write_field(values, "sweep", sweep);
  Waits waits;
  database.each(R"(
      SELECT w.sweep_id, w.cluster, coalesce(w.job_id, '') AS job_id, coalesce(w.partition, j.partition, '') AS partition,
             w.gpu, w.gpu_count, w.nodes, coalesce(w.walltime_s, w.run_s, 0) AS walltime_s, w.eligible,
             w.run_s, w.staging_s, a.state IS 'preempted' AS preempted, 'trawl' AS source,
             instr(coalesce(a.reason, ''), :mark) > 0 AS own_limit,
             w.started IS NOT NULL AS started, coalesce(w.wait_s, w.wait_at_least_s, :now - w.eligible) AS seconds
      FROM waits w JOIN jobs j USING (job) JOIN attempts a USING (job, attempt)
      WHERE (:sweep IS NULL OR w.sweep_id = :sweep) AND w.eligible IS NOT NULL AND seconds >= 0)",
                values, [&](const Row& row) {
                  Wait& wait = waits.emplace_back(row.as<Wait>());
                  read_field(row, "sweep_id", wait.sweep);
                  read_field(row, "staging_s", wait.staging_s);
                });
  return waits;
}

fs::path imported_waits_file(const fs::path& store, const std::string& cluster) {
  return store / "waits" / (cluster + ".json");
}

Waits read_imported_waits(const fs::path& store, const std::optional<std::string>& cluster) {
  Waits waits;
  if (!fs::exists(store / "waits")) return waits;
  for (const auto& entry : fs::directory_iterator(store / "waits")) {
    if (entry.path() == imported_waits_file(store, cluster.value_or(entry.path().stem())))
      std::ranges::move(read_waits_file(entry.path()), std::back_inserter(waits));
  }
  return waits;
}

void write_imported_waits(const fs::path& store, const std::string& cluster, const Waits& waits) {
  replace_file(imported_waits_file(store, cluster),
               dump(Json{{"format", kImportedWaitsFormat}, {"waits", waits}}));
}

Waits combine_waits(Waits own, const Waits& imported) {
  std::set<std::tuple<std::string, std::string, double>> known;
  for (const Wait& wait : own) known.emplace(wait.cluster, wait.job_id, wait.eligible);
  std::ranges::copy_if(imported, std::back_inserter(own), [&](const Wait& wait) {
    return !known.contains({wait.cluster, wait.job_id, wait.eligible});
  });
  return own;
}

}  // namespace trawl::store
