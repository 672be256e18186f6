// Keeping a sweep going when no one is watching.
#pragma once

#include "orchestrator/control/controller.h"

namespace trawl::control {

// Passes until the sweep has finished and its webhook has had every try, or another controller has it. What
// the detached controller runs.
void control_to_the_end(const store::SweepFolder& folder);

// One pass, unless a live controller is making them. Throws Failure if the pass met a fault.
void advance(const store::SweepFolder& folder, Reach reach);

// Sees to it that the next pass will come, in the way that each site asks for: from a detached controller,
// which outlives the user's login, from a job, or from the user's own `trawl advance`.
void leave_running(const store::SweepFolder& folder);

// A detached controller dies with a job that it was started in. Inside one, this has jobs take over at its
// end, or else returns a warning. Once the sweep has finished, it takes those jobs back.
std::optional<std::string> outlive_enclosing_job(const store::SweepFolder& folder);

// For a sweep that has been left running.
std::string describe_how_it_goes_on(const store::SweepFolder& folder);

// Whether some cluster's passes, or the copying of its journals, come from a detached controller.
bool wants_detached_controller(const spec::Sweep& sweep);

}  // namespace trawl::control
