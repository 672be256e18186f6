// A checked sweep. It is stored as JSON at submission and never changes, so the field names are a format.
#pragma once

#include "common/job_folder.h"
#include "orchestrator/spec/site.h"

namespace trawl::spec {

inline constexpr int kSweepFormat = 1;
inline constexpr double kMostTrials = 1'000'000;

inline constexpr const char* kAllGpus = "all";
inline constexpr const char* kRecommendedGpus = "recommended";
inline constexpr const char* kRateMetric = "samples_per_s";
inline constexpr const char* kGpuMemoryMetric = "gpu_memory";

// The parameter that says where a workload that stages its data reads it.
inline constexpr const char* kStorage = "storage";
inline constexpr const char* kLocalStorage = "local";
inline constexpr const char* kSharedStorage = "shared";

// Values that vary together. Each row holds one for each name.
struct Axis {
  Strings names;
  std::vector<Json> rows;

  TRAWL_JSON(Axis, names, rows)
};

struct Constraint {
  std::string metric;
  std::optional<double> min;
  std::optional<double> max;

  bool operator==(const Constraint&) const = default;
  TRAWL_JSON(Constraint, metric, min, max)
};

struct Objective {
  std::string metric = kRateMetric;
  bool maximize = true;
  std::vector<Constraint> constraints;

  bool operator==(const Objective&) const = default;
  TRAWL_JSON(Objective, metric, maximize, constraints)
};

struct Stage {
  std::string name;
  std::string mode = "train";
  bool baseline = false;
  // Type names, "cpu", "all" and "recommended". Empty if the stage does not say.
  Strings gpus;
  Settings fixed = Settings::object();
  std::vector<Axis> axes;
  // Each maps names, or "gpu", to lists of values. A configuration that matches on every name is left out.
  std::vector<Json> exclusions;
  // For a random search: how many configurations to draw.
  std::optional<std::int64_t> draws;
  std::int64_t seed = 0;
  int repeats = 1;
  Objective objective;
  MeasureRule measure;
  double tolerance = 0.03;
  std::optional<double> max_wait;

  Strings swept_names() const;
  // Before exclusions. It can be far too large for an integer.
  double grid_size() const;

  TRAWL_JSON(Stage, name, mode, baseline, gpus, fixed, axes, exclusions, draws, seed, repeats, objective,
             measure, tolerance, max_wait)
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

  bool is_builtin() const { return command.empty(); }

  TRAWL_JSON(Workload, command, builtin, cwd, staging, stage_time)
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

  TRAWL_JSON(Cluster, site, workload, settings, letter, max_gpu_seconds, remote_workload, copy)
};

// Why a job can end before its trials do.
namespace setback {
inline constexpr const char* kNodeFailure = "node_failure";
inline constexpr const char* kJobFailure = "job_failure";
inline constexpr const char* kWalltime = "walltime";
}  // namespace setback

// The real job that GPUs are ranked for.
struct Work {
  std::optional<double> samples;
  std::optional<double> epochs;

  TRAWL_JSON(Work, samples, epochs)
};

struct Sweep {
  int format = kSweepFormat;
  std::string name;
  std::string file;
  std::vector<Cluster> clusters;
  std::vector<Stage> stages;
  Work work;
  std::optional<int> max_jobs;
  // How often a trial is given to another job, for each setback.
  std::map<std::string, int> retries = {
      {setback::kNodeFailure, 3}, {setback::kJobFailure, 2}, {setback::kWalltime, 2}};
  // A URL, or $VARIABLE.
  std::string notify;

  // These are filled in at submission.
  std::string id;
  double submitted = 0;
  std::string trawl_version;
  // Where the kept copies of the programs are, from the store's folder.
  std::string controller;
  std::string runner;
  // The submitting shell's search paths, so that jobs find the same Python whoever resumes the sweep.
  Environment search_paths;

  TRAWL_JSON(Sweep, format, name, file, clusters, stages, work, max_jobs, retries, notify, id, submitted,
             trawl_version, controller, runner, search_paths)
};

inline Strings Stage::swept_names() const {
  Strings names;
  for (const Axis& axis : axes) names.insert(names.end(), axis.names.begin(), axis.names.end());
  return names;
}

inline double Stage::grid_size() const {
  double size = 1;
  for (const Axis& axis : axes) size *= static_cast<double>(axis.rows.size());
  return size;
}

}  // namespace trawl::spec
