#include "orchestrator/store/report_queries.h"

namespace trawl::store {

namespace {

Rows objects_of(const Database& database, const std::string& sql, const Json& values) {
  Rows rows;
  database.each(sql, values, [&](const Row& row) { rows.push_back(row.as_object()); });
  return rows;
}

}  // namespace

Strings list_trials_by_interest(const Database& database, const std::string& sweep, int most) {
  // Multiplying by 2^32 over the golden ratio spreads consecutive numbers evenly.
  return database.texts(R"(
      SELECT id FROM trials WHERE sweep_id = :sweep AND state IS NOT 'unused'
      ORDER BY min(row_number() OVER (PARTITION BY cluster, stage, gpu ORDER BY samples_per_s DESC, number), 20),
               number * 2654435769 % 4294967296
      LIMIT :most)",
                        {{"sweep", sweep}, {"most", most}});
}

Rows list_usage_points(const Database& database, const std::string& trial) {
  return objects_of(database, R"(
      SELECT seconds, cpu_cores, ram, storage_bytes_per_s, gpu_utilization, gpu_memory, gpu_power_w
      FROM telemetry LEFT JOIN (
        SELECT seconds, avg(utilization) AS gpu_utilization, max(memory) AS gpu_memory, avg(power_w) AS gpu_power_w
        FROM gpu_telemetry WHERE trial = :trial GROUP BY seconds) USING (seconds)
      WHERE trial = :trial ORDER BY seconds)",
                    {{"trial", trial}});
}

Rows list_slowest_ranks(const Database& database, const std::string& trial, int most) {
  return objects_of(database, R"(
      SELECT rank, node, samples_per_s, step_s, compute_s, waiting_s, data_wait_s, communication_s, mpi_s, straggler
      FROM ranks WHERE trial = :trial ORDER BY straggler DESC, compute_s DESC, rank LIMIT :most)",
                    {{"trial", trial}, {"most", most}});
}

Rows list_collective_totals(const Database& database, const std::string& trial) {
  return objects_of(database, R"(
      SELECT source, name, min(message_bytes) AS smallest, max(message_bytes) AS largest, max(steps) AS steps,
             total(calls) / count(DISTINCT rank) AS calls, total(bytes) / count(DISTINCT rank) AS bytes,
             total(seconds) / count(DISTINCT rank) AS seconds
      FROM collectives WHERE trial = :trial GROUP BY source, name ORDER BY 8 DESC)",
                    {{"trial", trial}});
}

std::vector<Allocation> list_allocations(const Database& database, const std::string& sweep) {
  return database.all<Allocation>(R"(
      SELECT j.job, j.cluster, j.gpu, j.scheduler_id AS job_id, coalesce(w.attempt, 1) AS attempt, w.node, w.partition,
             j.gpu_count, coalesce(w.nodes, 1) AS nodes, coalesce(w.submitted, w.eligible, w.started, j.sent) AS submitted,
             w.eligible, w.started, coalesce(w.ended, j.left_queue) AS ended, w.wait_s, w.staging_s,
             CASE WHEN EXISTS (SELECT 1 FROM attempts WHERE job = j.job AND attempt > w.attempt) THEN 'requeued'
                  ELSE coalesce(j.outcome, CASE WHEN w.started IS NULL THEN 'queued' ELSE 'running' END) END AS state
      FROM jobs j LEFT JOIN waits w USING (job)
      WHERE j.sweep_id = :sweep AND j.sent IS NOT NULL ORDER BY j.sent, j.job, w.attempt)",
                                  {{"sweep", sweep}});
}

std::vector<StageSpan> list_stage_spans(const Database& database, const Allocation& allocation) {
  return database.all<StageSpan>(R"(
      SELECT t.stage, min(r.started) AS started, max(coalesce(r.ended, r.started)) AS ended,
             count(DISTINCT r.trial) AS trials
      FROM runs r JOIN trials t ON t.id = r.trial
      WHERE r.job = :job AND r.attempt = :attempt GROUP BY t.stage ORDER BY 2)",
                                 allocation);
}

}  // namespace trawl::store
