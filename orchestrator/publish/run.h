// A trial that is over, as every tracker is told of it.
#pragma once

#include "common/trial/objective.h"
#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/database.h"

namespace trawl::publish {

enum class Ending { kMeasured, kFailed, kCalledOff };

struct Reading {
  // Since the trial began.
  double seconds = 0;
  // By "section/name".
  Measurements values;
};

struct Run {
  // The trial's id, as a plain name.
  std::string key;
  std::string name;
  // Tells this result from another of the same trial: when it ended, in milliseconds.
  std::int64_t result = 0;
  bool imported = false;
  Ending ending = Ending::kMeasured;
  double started = 0;
  double ended = 0;
  // What to group by: sweep, stage, cluster, gpu and the like.
  Json fields = Json::object();
  Settings settings = Settings::object();
  Measurements figures;
  std::vector<Reading> readings;
  // These can change while the result stays, as when the scheduler gives its own account of the wait.
  Json details = Json::object();

  std::string field(const char* name) const { return plain_text(fields.at(name)); }
  // Changes whenever the details do.
  std::string digest() const;
};

// Returns how many trials it passed over because they have yet to end.
std::int64_t each_run(const store::Database& database, const spec::Sweep& sweep,
                      const std::function<void(const Run&)>& visit);

}  // namespace trawl::publish
