// What a trial runs, once its variant has been chosen and its set-up lines have had their effect.
#pragma once

#include "common/records/job_folder.h"

namespace trawl::runner {

// With no launcher, the runner starts the processes itself.
struct Program : Variant {
  // As the set-up lines left it.
  Environment environment;
};

class Programs {
 public:
  // Set-up lines print to `log`. `keep_going` is asked several times a second.
  Programs(const File& log, std::function<bool()> keep_going)
      : log_(log), keep_going_(std::move(keep_going)) {}

  // Throws Failure if its set-up lines fail.
  Program choose(const WorkItem& work, const TrialOrder& trial);

 private:
  Environment environment_after(const std::string& script, const fs::path& folder);

  const File& log_;
  std::function<bool()> keep_going_;
  // By script.
  std::map<std::string, Environment> environments_;
  std::map<std::string, std::string> failures_;
};

}  // namespace trawl::runner
