// What `trawl publish` needs of a trial beyond its row of results.
#pragma once

#include "orchestrator/store/database.h"

namespace trawl::store {

struct ResultTelemetry {
  // Nothing if the trial never ran, or took its result from another.
  std::optional<double> started;
  Json points = Json::array();
};

// Of the run that gave the trial its result.
ResultTelemetry find_result_telemetry(const Database& database, const std::string& trial);

}  // namespace trawl::store
