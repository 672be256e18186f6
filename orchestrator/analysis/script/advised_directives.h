// The user's own directives, changed to ask for what is advised.
#pragma once

#include "orchestrator/analysis/advice/request.h"

namespace trawl::analysis {

struct AdvisedDirectives {
  // The whole script.
  std::string text;
  // What is left of the options that it was submitted with.
  Strings options;
};

// For a cluster that has a queue and a job script, whose text is `text`.
AdvisedDirectives advise_directives(const spec::Cluster& cluster, const Request& request,
                                    const std::string& text);

}  // namespace trawl::analysis
