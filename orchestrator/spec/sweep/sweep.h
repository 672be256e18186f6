// A checked sweep. It is stored as JSON at submission and never changes, so the field names are a format.
#pragma once

#include "common/records/job_folder.h"
#include "common/trial/objective.h"
#include "common/trial/ranking.h"
#include "orchestrator/spec/site/site.h"

namespace trawl::spec {

inline constexpr int kSweepFormat = 1;
inline constexpr double kMostTrials = 1'000'000;
// The runner follows the events of each.
inline constexpr int kMostRanks = 2048;

inline constexpr const char* kAllGpus = "all";
inline constexpr const char* kRecommendedGpus = "recommended";

struct Stage {
  std::string name;
  Mode mode = Mode::kTrain;
  bool baseline = false;
  // Type names, "cpu", "all" and "recommended". Empty if the stage does not say.
  Strings gpus;
  Settings fixed = Settings::object();
  Space space;
  bool adaptive = false;
  // It tries one change at a time.
  bool ladder = false;
  // For a random or adaptive search: the most configurations to try.
  std::optional<std::int64_t> draws;
  std::int64_t seed = 0;
  int repeats = 1;
  Objective objective;
  MeasureRule measure;
  double tolerance = 0.03;
  std::optional<double> max_wait;
  // How far close rivals are measured again.
  int remeasure = 3;
  // For a ladder's leaders, in place of repeats.
  int least_runs = 1;
  std::optional<CacheState> cache;
  // What $TRAWL_PROFILE is to hold, or null.
  Json profile;

  // What wins is neither handed on nor advised.
  bool informs_only = false;
  // It measures the start and the winner afresh. trawl adds it.
  bool confirms = false;

  bool hands_on() const { return !baseline && profile.is_null() && !informs_only && !confirms; }
  // The runner chooses the swept values of its trials.
  bool searches() const { return adaptive || ladder; }
  bool names_slow_lines() const { return asks_for_lines(profile); }
  // It only asks what several runs on one GPU would gain.
  bool looks_at_sharing() const { return informs_only && space.names() == Strings{kRunsPerGpu}; }
  // Its parameters and sizes are those of a test of the network, and say nothing of training.
  bool hands_on_only_env() const { return mode == Mode::kAllreduce; }

  TRAWL_JSON(Stage, name, mode, baseline, gpus, fixed, space, adaptive, draws, seed, repeats, objective,
             measure, tolerance, max_wait, remeasure, cache, profile, ladder, least_runs, informs_only,
             confirms)
};

struct Workload {
  // The user's program. Empty for the built-in worker.
  Strings command;
  // For the built-in worker: its model and data set.
  Json builtin;
  std::string cwd;
  Staging staging;
  // How much of a job's walltime to allow for staging.
  double stage_time = 0;
  // By metric: where it is in the program's output.
  std::map<std::string, std::string> patterns;
  // The Python reporter's options, or null for none.
  Json reporter;
  // What trials read, for control of the page cache.
  Strings data;
  LaunchRules launch;
  bool is_script = false;

  bool is_builtin() const { return command.empty(); }

  TRAWL_JSON(Workload, command, builtin, cwd, staging, stage_time, patterns, reporter, data, launch,
             is_script)
};

// The job script that a sweep began from.
struct JobScript {
  // On the machine of submission.
  std::string path;
  // Nothing if it holds a secret or is not UTF-8, so that it must be read again.
  std::optional<std::string> text;
  std::string digest;
  // The one that it is written for. Empty if there is none.
  std::string scheduler;
  // Those of the line that submits it.
  Strings options;
  std::optional<double> time;
  std::vector<scheduler::DirectiveNote> left_out;

  TRAWL_JSON(JobScript, path, text, digest, scheduler, options, time, left_out)
};

struct Cluster {
  Site site;
  Workload workload;
  // What the sweep sets for its first stage, on top of the site's defaults.
  Settings settings = Settings::object();
  // Clusters number their trials and jobs alone, so a letter in the ids keeps them apart.
  std::string letter = "a";
  // Its part of the sweep's budget.
  std::optional<double> max_gpu_seconds;
  // For a cluster behind SSH: the workload as it was typed, and what to copy there from the sweep file's
  // folder.
  std::string remote_workload;
  Strings copy;
  // At submission: the commit of the user's code, and a sum of all that a result depends on beside its
  // settings.
  Json code;
  std::string fingerprint;
  // The stages are the standard protocol, which is fitted to what the first trial shows.
  bool fits_protocol = false;
  // Its starting values for a program that turns out to read $TRAWL_PARAMS. Others keep their own.
  Json default_params = Json::object();
  std::optional<JobScript> script;
  // The type that the job script asks for, or "cpu". Empty if any will do, or it is not known.
  std::string starting_gpu;

  TRAWL_JSON(Cluster, site, workload, settings, letter, max_gpu_seconds, remote_workload, copy, code,
             fingerprint, fits_protocol, default_params, script, starting_gpu)
};

// Why a job can end before its trials do.
namespace failure_kind {
inline constexpr const char* kNodeFailure = "node_failure";
inline constexpr const char* kJobFailure = "job_failure";
inline constexpr const char* kWalltime = "walltime";
}  // namespace failure_kind

struct Sweep {
  int format = kSweepFormat;
  std::string name;
  std::string file;
  std::vector<Cluster> clusters;
  std::vector<Stage> stages;
  Work work;
  std::optional<int> max_jobs;
  // How often a trial is given to another job, for each kind of failure.
  std::map<std::string, int> retries = {
      {failure_kind::kNodeFailure, 3}, {failure_kind::kJobFailure, 2}, {failure_kind::kWalltime, 2}};
  // A URL, or $VARIABLE.
  std::string notify;
  // Unchanged trials are taken from earlier sweeps.
  bool reuse = false;

  // These are filled in at submission.
  std::string id;
  double submitted = 0;
  std::string trawl_version;
  // Where the kept copies of the programs are, from the store's folder.
  std::string controller;
  std::string runner;
  std::string reporter;
  // The submitting shell's search paths, so that jobs find the same Python whoever resumes the sweep.
  Environment search_paths;
  // For a sweep that was merged from another store or an export: where it came from.
  std::optional<std::string> imported_from;

  // These two give null if it has none of that name.
  const Stage* find_stage(std::string_view stage) const {
    const auto found = std::ranges::find(stages, stage, &Stage::name);
    return found == stages.end() ? nullptr : &*found;
  }
  const Cluster* find_cluster(std::string_view site) const {
    const auto found =
        std::ranges::find_if(clusters, [&](const Cluster& one) { return one.site.name == site; });
    return found == clusters.end() ? nullptr : &*found;
  }

  TRAWL_JSON(Sweep, format, name, file, clusters, stages, work, max_jobs, retries, notify, reuse, id,
             submitted, trawl_version, controller, runner, reporter, search_paths, imported_from)
};

}  // namespace trawl::spec
