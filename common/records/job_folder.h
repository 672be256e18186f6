// What the controller leaves for a job's runner. Every file is created once, whole, and never changed.
//
// The work queue is a series of numbered items. The last is an empty one that closes it. Both sides may
// write that one: the controller to release the job, the runner when it has idled too long. Each number is
// taken with link(2), so work is never added behind a runner that has left.
#pragma once

#include "common/measure/stop_rule.h"
#include "common/os/files.h"
#include "common/protocol.h"
#include "common/search/space.h"
#include "common/trial/launch_rules.h"
#include "common/trial/objective.h"
#include "common/trial/precedent.h"
#include "common/trial/ranking.h"

namespace trawl {

struct JobOrder {
  std::string name;
  // The variables in which the scheduler gives the job's id and its count of restarts.
  std::string id_variable;
  std::string restarts_variable;
  std::optional<double> walltime;
  double idle_limit = 0;
  bool cut_by_budget = false;
  // With no scheduler to do so, the runner waits for its turn on the machine.
  bool shares_machine = false;

  TRAWL_JSON(JobOrder, name, id_variable, restarts_variable, walltime, idle_limit, cut_by_budget,
             shares_machine)
};

// How data gets to the node's own disk.
struct Staging {
  // Folders to copy and archives to unpack.
  Strings sources;
  // The user's command, which runs after that.
  Strings prepare;

  bool is_wanted() const { return !sources.empty() || !prepare.empty(); }

  TRAWL_JSON(Staging, sources, prepare)
};

struct TrialOrder : TrialConfig {
  std::string id;
  // The job has more CPUs than it is to use.
  bool confined = false;
  double timeout = 0;
  // The runner is to choose its swept values. Until then it has the most that any of them needs.
  bool blank = false;
  // What the job has on each node.
  int node_cpus = 0;

  TRAWL_FIELDS(TrialOrder, id, gpu, params, env, swept, confined, timeout, blank, node_cpus)

  // Its resources are stored beside its other fields.
  friend void to_json(Json& json, const TrialOrder& order) {
    write_fields(json, order);
    write_fields(json, order.resources);
  }
  friend void from_json(const Json& json, TrialOrder& order) {
    read_fields(json, order);
    read_fields(json, order.resources);
  }
};

struct KnownTrial {
  TrialOrder order;
  TrialResult result;
  ProgramFacts facts;
  // Its result is another sweep's, so it is not run again.
  bool is_reused = false;

  TRAWL_JSON(KnownTrial, order, result, facts, is_reused)
};

// What a stage's trials on one GPU type start from.
struct StartingPoint {
  // The settings that a winner would replace.
  Settings settings = Settings::object();
  // For each configuration that may win.
  int least_runs = 1;

  TRAWL_JSON(StartingPoint, settings, least_runs)
};

// How the trials of a stage compete, for a runner that must not wait for the controller to say.
struct StageRules : Ranking {
  // How far close rivals are measured again. With 0, every trial is run once.
  int remeasure = 0;
  // For blank trials.
  Space space;
  std::int64_t seed = 0;
  // They are chosen one change at a time, and not by an adaptive search.
  bool ladder = false;
  // The parameters of the space that the workload is known to take.
  Strings taken;
  // By GPU type.
  std::map<std::string, StartingPoint> starts;
  // Results from other jobs that bear on it.
  std::vector<KnownTrial> known;

  TRAWL_JSON(StageRules, objective, tolerance, noise, work, confirms, remeasure, space, seed, ladder, taken,
             starts, known)
};

// Whether a stage's `profile` is the reporter's search for slow lines.
inline bool asks_for_lines(const Json& profile) {
  return profile.is_object() && profile.value("tool", "") == protocol::kLinesTool;
}

// The trials of one stage that a job is given at once.
struct WorkItem {
  static constexpr StoredName kStoredAs{"rules", "contest"};
  // With placeholders. Empty for the built-in worker.
  Strings command;
  std::string worker;
  Json builtin;
  std::string cwd;
  Staging staging;
  std::string local_disk;
  Mode mode = Mode::kTrain;
  MeasureRule measure;
  std::vector<TrialOrder> trials;
  StageRules rules;
  // By metric.
  std::map<std::string, std::string> patterns;
  // The sweep's options for the Python reporter, and the folder that holds it. Null if it is not wanted.
  Json reporter;
  std::string reporter_folder;
  // The files and folders that trials read, and the state of the page cache that they are to find.
  Strings data;
  std::optional<CacheState> cache;
  Json profile;
  // As describe_code() found it at submission, for nodes that cannot tell.
  Json code;
  LaunchRules launch;
  // Nothing if the sweep has no ranks.
  std::optional<RankRules> ranks;
  // For $TRAWL_PARAMS alone, where a trial has no value of its own.
  Json default_params = Json::object();
  // The runner adds those of its own trials.
  Precedents precedents;
  // Some trial of the sweep has been measured, so the program is known to give steps.
  bool has_result = true;
  // The switches that the standard protocol has brought in, which no program takes itself.
  Strings added_switches;
  // The program has been seen to open $TRAWL_PARAMS, so it takes the other switches itself.
  bool reads_params = false;
  // The user has said how long to wait for a trial.
  bool has_own_timeout = true;
  bool is_script = false;

  bool closes_queue() const { return trials.empty(); }

  TRAWL_JSON(WorkItem, command, worker, builtin, cwd, staging, local_disk, mode, measure, trials, rules,
             patterns, reporter, reporter_folder, data, cache, profile, code, launch, ranks, default_params,
             precedents, has_result, added_switches, reads_params, has_own_timeout, is_script)
};

// <cluster folder>/jobs/<job name>
class JobFolder {
 public:
  explicit JobFolder(fs::path path) : path_(std::move(path)) {}

  const fs::path& path() const { return path_; }
  fs::path script() const { return path_ / "job.sh"; }
  // What the job script itself prints.
  fs::path job_log() const { return path_ / "job.log"; }
  // Holds the time since which the scheduler has shown a state that trawl does not know.
  fs::path unknown_state_mark() const { return path_ / "unknown-state"; }
  // What its trials print, one after another.
  fs::path trials_log(int attempt) const;
  fs::path journal(int attempt) const;
  fs::path trial_folder(const std::string& trial) const { return cluster_folder() / "trials" / trial; }
  // Where the Python reporter keeps what one trial found out for the next.
  fs::path notes_folder() const { return cluster_folder() / "notes"; }

  fs::path code_snapshot() const { return cluster_folder().parent_path().parent_path() / "code"; }

  void write_order(const JobOrder& order) const;
  JobOrder read_order() const;

  // Items count from 1. False if that number is taken.
  bool add_work(int number, const WorkItem& work) const;
  bool has_work(int number) const;
  std::optional<WorkItem> read_work(int number) const;

  // A job can be submitted twice when a reply is lost. True for the one copy that may run the work.
  bool claim(const std::string& scheduler_id) const;

 private:
  fs::path cluster_folder() const { return path_.parent_path().parent_path(); }
  fs::path work_file(int number) const;

  fs::path path_;
};

}  // namespace trawl
