// Sets the nodes up for each trial, with its data staged and the page cache as asked, and measures it.
#pragma once

#include "common/records/code_snapshot.h"
#include "common/records/runner_records.h"
#include "worker/runner/job/shared_files.h"
#include "worker/runner/job/trial_selector.h"
#include "worker/runner/staging/page_cache.h"
#include "worker/runner/staging/staged_data.h"
#include "worker/runner/startup/starter.h"
#include "worker/runner/trial/trial_setting.h"

namespace trawl::runner {

class TrialExecutor {
 public:
  // `deadline` is on the steady clock.
  TrialExecutor(const JobFolder& folder, SharedFiles& files, double deadline, bool shares_machine)
      : folder_(folder),
        files_(files),
        deadline_(deadline),
        programs_(files.node_log(), [this] { return may_go_on(); }),
        starter_(files.scratch(), shares_machine) {}

  void print_heading(const std::string& text);
  // Returns how long it took, if this trial is the first to need it.
  std::optional<double> stage_data(const WorkItem& work, const TrialOrder& trial);
  // Nothing if the job's end interrupted it. A batch size of "max" becomes the size that was found.
  std::optional<TrialEnded> measure(const WorkItem& work, Run& run);
  // Of a job script's set-up, if measure() has run it since this was last asked.
  std::optional<double> take_setup_seconds() { return starter_.take_setup_seconds(); }

 private:
  bool may_go_on() const;
  TrialSetting setting_for(const WorkItem& work, const TrialOrder& trial);
  std::optional<protection::Policy> protection_for(const WorkItem& work, const TrialOrder& trial) const;
  void set_up_cache(TrialSetting& setting);
  std::optional<TrialEnded> measure_once(const WorkItem& work, const Run& run);
  std::optional<TrialEnded> measure_largest_batch(const WorkItem& work, Run& run);
  const Json& code_in(const WorkItem& work);

  const JobFolder& folder_;
  SharedFiles& files_;
  double deadline_;
  Programs programs_;
  Starter starter_;
  std::optional<StagedData> data_;
  // By the paths that they hold.
  std::map<Strings, PageCache> caches_;
  // What every node of the job last read into its cache.
  Strings warm_on_nodes_;
  std::map<std::string, Json> file_systems_;
  std::optional<Json> code_;
  std::optional<CodeSnapshot> snapshot_;
  std::int64_t batch_guess_ = 32;
};

}  // namespace trawl::runner
