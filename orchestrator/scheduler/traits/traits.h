// What the rest of trawl needs to know of a kind of scheduler.
#pragma once
#include <memory>
#include <optional>
#include <vector>
#include "common/trial/launch_rules.h"
#include "orchestrator/scheduler/traits/job_request.h"

namespace trawl::spec {
struct Site;
}

namespace trawl::scheduler {

class Scheduler;

struct Traits {
  // As in a site file, and in the name of its template.
  const char* name;
  const char* title;
  const char* submit_program;
  // What its directives start with. Null if it has no queue.
  const char* directive = nullptr;
  // What a value in a directive cannot hold, and the same in words.
  const char* forbidden = "";
  const char* forbidden_in_words = "";
  // A regular expression for the options of a directive that name the job or its log.
  const char* naming_options = "";
  // It rounds a time limit up to a multiple of this.
  double walltime_unit = 1;
  // What starts a process on each node.
  const char* node_launcher = launcher::kMpiexec;
  // A job is a login shell, without the submitter's variables.
  bool starts_login_shell = false;
  // Those that choose the cluster, so a sweep that is resumed from another shell needs the same.
  Strings cluster_variables;
  // Holds a job's id, inside it.
  const char* id_variable = "";
  // Finds the same in /proc/self/cgroup, for a shell that came into the job by SSH.
  const char* id_in_cgroup = nullptr;
  // Holds the name of a job's cluster, inside it.
  const char* cluster_name_variable = "";
  // How users' own job scripts are named, beside ".sh".
  Strings script_endings;
  // How to mend a refused request, by a word in the refusal.
  std::vector<std::pair<const char*, const char*>> remedies;
  // Whether it can say when a job would start, without queueing it.
  bool estimates_starts = false;

  std::unique_ptr<Scheduler> (*connect)(const spec::Site& site, const Environment& environment) = nullptr;
  // Whether it can be reached from this machine.
  bool (*answers)() = nullptr;
  // What it calls the cluster that this machine submits to; empty if it does not say.
  std::string (*cluster_name)() = nullptr;
  // The lines of a site file for this machine, from `scheduler:` on.
  std::string (*describe_site)() = nullptr;
  // For the path of a job's log in a directive. Nothing if no directive can name it.
  std::optional<std::string> (*escape_log_path)(const std::string& path) = nullptr;
  // Whether a job waits, by that reason, for a limit on its own user or account.
  bool (*is_own_limit)(const std::string& reason) = nullptr;
  // For a user's own job script. Null if it has no queue.
  const ScriptSyntax* script = nullptr;
  // How to run {0} copies on one GPU, each with {1} CPUs.
  const char* how_to_share = "In one job, start each of the {0} in the background with &, and then 'wait'.";
};

inline constexpr const char* kLocal = "local";

// Each is defined in its scheduler's folder.
const Traits& local_traits();
const Traits& slurm_traits();
const Traits& pbs_traits();
const std::vector<const Traits*>& all_schedulers();
Strings scheduler_names();

// One that is not known, as of an imported export, has no queue.
const Traits& traits_of(std::string_view name);

// Null unless the line starts as some scheduler's directives do.
const Traits* scheduler_of_directive(std::string_view line);

// The one that can be reached from here, or else the local one.
const Traits& scheduler_here();
// By the scheduler's name for it, or else by this machine's.
std::string name_of_this_cluster(const Traits& scheduler);
// The id of the job that this process runs inside, such as an interactive one.
std::optional<std::string> enclosing_job(const Traits& scheduler);

}  // namespace trawl::scheduler
