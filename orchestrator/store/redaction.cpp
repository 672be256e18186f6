#include "orchestrator/store/redaction.h"

namespace trawl::store {

void learn_secrets(const spec::Sweep& sweep, const Database& database, Redactor& redactor) {
  Json stored = sweep;
  // An axis keeps its names apart from its values.
  Json& swept = stored["swept"];
  for (const spec::Stage& stage : sweep.stages) {
    for (const Axis& axis : stage.space.axes) {
      for (const Json& row : axis.rows) {
        for (std::size_t i = 0; i < std::min(row.size(), axis.names.size()); ++i)
          swept[axis.names[i]].push_back(row[i]);
      }
    }
  }
  redactor.learn(stored);

  const Json key = {{"sweep", sweep.id}};
  for (const auto& cause : database.texts("SELECT DISTINCT cause FROM tallies WHERE sweep_id = :sweep", key))
    redactor.learn_tokens(cause);
  // An export brings settings that no sweep file accounts for.
  if (sweep.imported_from || sweep.clusters.empty()) {
    database.each("SELECT DISTINCT params, env, swept, provenance FROM trials WHERE sweep_id = :sweep", key,
                  [&](const Row& row) {
                    for (const char* column : {"params", "env", "swept", "provenance"})
                      redactor.learn(json_or_null(row.get<Json>(column)));
                  });
  }
}

spec::Sweep redacted(spec::Sweep sweep, const Redactor& redactor) {
  if (!redactor.has_learnt_stored_secrets()) return sweep;
  spec::Sweep shown = redactor.hide(sweep);
  for (std::size_t i = 0; i < sweep.clusters.size(); ++i) {
    shown.clusters[i].site.ssh_options = std::move(sweep.clusters[i].site.ssh_options);
    shown.clusters[i].site.scheduler_env = std::move(sweep.clusters[i].site.scheduler_env);
  }
  return shown;
}

}  // namespace trawl::store
