// Brings a data set to the node's own disk, once for all the trials of a job.
#pragma once

#include "common/job_folder.h"

namespace trawl::runner {

class StagedData {
 public:
  // `keep_going` is asked several times a second. Programs print to `log`.
  StagedData(const Batch& batch, const File& log, const std::function<bool()>& keep_going);

  fs::path folder() const { return folder_ ? folder_->path() : fs::path(); }
  // Why there is no data, if there is none.
  const std::optional<std::string>& fault() const { return fault_; }

 private:
  std::optional<TemporaryFolder> folder_;
  std::optional<std::string> fault_;
};

}  // namespace trawl::runner
