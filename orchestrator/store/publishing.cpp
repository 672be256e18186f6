#include "orchestrator/store/publishing.h"

namespace trawl::store {

ResultTelemetry find_result_telemetry(const Database& database, const std::string& trial) {
  const Row row = database.one(R"(
      SELECT (SELECT started FROM runs
              WHERE (trial, job, attempt, run) = (t.id, t.result_job, t.result_attempt, t.result_run)) AS started,
             (SELECT series FROM recordings WHERE trial = t.id) AS points_as_text
      FROM trials t WHERE id = :trial)",
                               {{"trial", trial}});
  return {field<double>(row, "started"),
          Json::parse(field<std::string>(row, "points_as_text").value_or("[]"))};
}

}  // namespace trawl::store
