#include "orchestrator/importing/record_fields.h"

#include "common/records/runner_records.h"
#include "common/records/stored_json.h"
#include "orchestrator/importing/export_file.h"
#include "orchestrator/store/records.h"

namespace trawl::importing {
namespace {

template <typename... Records>
void check_as_its_type(const Json& record) {
  ((record["type"] == Records::kType ? check_whole_numbers<Records>(record) : void()), ...);
}

void check_resources_within(const Json& holder) {
  check_resources(holder.value("resources", Json()));
  for (const char* settings : {"swept", "chosen"})
    check_resources(section(holder.value(settings, Json()), kResourcePrefix));
}

}  // namespace

void check_record_fields(const Json& record) {
  check_as_its_type<AttemptStarted, DataStaged, TrialStarted, TrialEnded, TrialsUnused, AttemptEnded,
                    store::TrialPlanned, store::TrialReused, store::StageOpened, store::StageDecided,
                    store::JobPlanned, store::WorkAssigned, store::SubmissionChanged, store::AttemptObserved,
                    store::JobWithdrawn, store::JobLeft, store::JobEnded, store::TrialsAbandoned,
                    store::RetryAccepted, store::CancelAccepted, store::SchedulerError, store::Notice,
                    store::ClusterFinished>(record);
  check_resources_within(record);
  for (const Json& winner : record.value("winners", Json())) check_resources_within(winner);
}

}  // namespace trawl::importing
