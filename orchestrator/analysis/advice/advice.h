// What to request tomorrow, why, and how sure that is. docs/internals/advice-method.md gives the rules.
#pragma once

#include "orchestrator/analysis/advice/answers.h"
#include "orchestrator/analysis/advice/request.h"
#include "orchestrator/spec/sweep/sweep.h"
#include "orchestrator/store/records.h"
#include "orchestrator/store/waits.h"

namespace trawl::analysis {

struct AdvisedWork {
  std::optional<double> samples;
  std::string source;

  TRAWL_JSON(AdvisedWork, samples, source)
};

struct Advice {
  std::string sweep;
  std::string sweep_id;
  // What to do and what it gains, in at most five lines.
  Strings summary;
  AdvisedWork work;
  std::vector<Answer> answers;
  Strings warnings;
  // Those of the warnings that say that the sweep is unfinished, or failed.
  Strings progress_warnings;
  std::optional<Request> request;

  TRAWL_JSON(Advice, sweep, sweep_id, summary, work, answers, warnings, progress_warnings, request)
};

// For the job that `sweep.work` describes.
Advice advise(const store::Database& database, const spec::Sweep& sweep, const store::Waits& waits,
              Goal goal = Goal::kSoonest);

// By cluster: the job that each of the choices would ask for.
std::map<std::string, std::vector<store::JobPlanned>> jobs_under_advice(const store::Database& database,
                                                                        const spec::Sweep& sweep,
                                                                        const store::Waits& waits);

}  // namespace trawl::analysis
