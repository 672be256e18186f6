// A checked site file. It is stored with the sweep, so the field names are a format. docs/reference/sites.md
// explains them.
#pragma once

#include "common/json.h"
#include "common/os/subprocess.h"
#include "common/trial/launch_rules.h"
#include "common/trial/settings.h"
#include "orchestrator/scheduler/traits/traits.h"

namespace trawl::spec {

// What makes a sweep's next pass.
namespace driver {
inline constexpr const char* kDetached = "detached";
inline constexpr const char* kJob = "job";
inline constexpr const char* kNone = "none";
}  // namespace driver

struct GpuType {
  std::string name;
  // The scheduler's name for the type. Empty asks for any GPU.
  std::string gres;
  std::string constraint;
  std::string select;
  std::string partition;
  // The CUDA_VISIBLE_DEVICES of a job, where the scheduler does not set it. A trial gets the first of them.
  std::string device;
  std::optional<std::int64_t> memory;
  // The node's share for each GPU.
  std::optional<int> cpus;
  std::optional<std::int64_t> mem;
  // The fewest that a job can have.
  int count = 1;
  // Left out of `all`.
  bool restricted = false;
  // The most that a node has.
  std::optional<int> per_node;
  // The only counts that a job on one node can have, in rising order. One on several has the last on each.
  std::vector<int> sizes;
  // The CPUs that are nearest to each device.
  std::vector<std::vector<int>> cpu_map;

  TRAWL_JSON(GpuType, name, gres, constraint, select, partition, device, memory, cpus, mem, count, restricted,
             per_node, sizes, cpu_map)
};

// A partition or queue, and the jobs that it suits.
struct Partition {
  // Empty leaves the choice to the scheduler.
  std::string name;
  std::string qos;
  // Type names and "cpu". Empty is any.
  Strings gpus;
  std::optional<double> min_time;
  std::optional<double> max_time;
  std::optional<int> max_cpus;
  std::optional<std::int64_t> max_mem;
  std::optional<int> max_jobs;
  std::optional<int> min_nodes;
  std::optional<int> max_nodes;
  std::optional<int> min_gpus;
  std::optional<int> max_gpus;
  // Its select statement counts GPUs, and not nodes.
  bool selects_gpus = false;

  TRAWL_JSON(Partition, name, qos, gpus, min_time, max_time, max_cpus, max_mem, max_jobs, min_nodes,
             max_nodes, min_gpus, max_gpus, selects_gpus)
};

// What a job script asks for, in the jobs on one GPU type.
struct Placement {
  std::string partition;
  std::string qos;
  std::string constraint;
  std::string select;
  Strings directives;

  TRAWL_JSON(Placement, partition, qos, constraint, select, directives)
};

inline constexpr const char* kGpuHours = "GPU-hours";

// What an hour of a job is charged.
struct Prices {
  std::string unit = kGpuHours;
  // For each GPU, unless `gpus` has its type. In GPU-hours it is 1 by default.
  std::optional<double> gpu;
  std::map<std::string, double> gpus;
  double cpu = 0;
  double mem_gb = 0;
  double node = 0;
  // Only the largest of the charges for GPUs, CPUs and memory counts.
  bool takes_largest = false;
  // A job with no GPU is charged in some other unit.
  bool only_gpu_jobs = false;

  TRAWL_JSON(Prices, unit, gpu, gpus, cpu, mem_gb, node, takes_largest, only_gpu_jobs)
};

// Shares of SM occupancy. These are Mila's.
struct OccupancyBands {
  double critical = 0.05;
  double good = 0.3;
  double excellent = 0.5;

  TRAWL_JSON(OccupancyBands, critical, good, excellent)
};

struct Site {
  std::string name;
  std::string scheduler = scheduler::kLocal;
  std::string ssh;
  Strings ssh_options;
  std::string workdir;
  // The machine of a local site.
  std::string host;

  std::string account;
  // For jobs with no GPU, where those are charged elsewhere.
  std::string cpu_account;
  // If set, an account is compulsory, and this says what one looks like.
  std::string needs_account;
  std::string partition;
  std::string qos;
  std::string slurm_cluster;
  std::string gpu_request = "gres";
  std::string select;
  std::string filesystems;
  Strings directives;
  // Of "cpus", "mem" and "gpus": what the site hands out by itself, and a job must not ask for.
  Strings omit;
  Strings setup;
  // The lines are a shipped profile's, and not the user's own.
  bool setup_is_shipped = false;
  // The text of the job template.
  std::string job_template;
  // Variables for the scheduler's commands.
  Environment scheduler_env;
  std::string launcher;
  LauncherOptions launcher_options;

  std::vector<GpuType> gpus;
  std::vector<Partition> partitions;
  // By type name or "cpu".
  std::map<std::string, Placement> placements;
  // Default resources.
  Settings settings = Settings::object();
  // The default for `cpus` is all that the machine has, and so is divided among a trial's ranks.
  bool divides_cpus = false;
  bool whole_node = false;
  // The GPU type whose nodes run trials with no GPU, where there are no others.
  std::string cpu_on;
  std::optional<double> min_time;
  std::optional<double> max_time;
  std::optional<int> max_jobs;
  std::optional<int> max_nodes;

  // These may start with a variable, which is expanded where they are used.
  Strings writable;
  std::string local_disk;
  std::map<std::string, std::string> datasets;
  // Once the sweep is submitted, the kept copy, from the store's folder.
  std::string worker;

  std::string controller = driver::kDetached;
  bool jobs_can_submit = true;
  double poll_interval = 60;
  double min_poll_interval = 0;
  double submit_interval = 0;
  // How long a late result, or a job whose submission got no answer, is waited for.
  double settle_time = 60;
  // Whether the scheduler's history and start estimates are fetched without being asked for. A site file
  // makes it true by default; a sweep that was stored before the key existed did not agree to it.
  bool ask_queue = false;

  Prices prices;
  OccupancyBands occupancy;

  bool is_local() const { return scheduler == scheduler::kLocal; }
  const scheduler::Traits& traits() const { return scheduler::traits_of(scheduler); }
  bool can_pass_by_jobs() const { return !is_local() && jobs_can_submit && cpu_on.empty(); }
  bool is_remote() const { return !ssh.empty(); }

  Strings gpu_names() const {
    Strings names;
    for (const GpuType& type : gpus) names.push_back(type.name);
    return names;
  }

  const GpuType* find_gpu(std::string_view type) const {
    const auto found = std::ranges::find(gpus, type, &GpuType::name);
    return found == gpus.end() ? nullptr : &*found;
  }

  Placement placement_of(const std::string& gpu) const {
    return placements.contains(gpu) ? placements.at(gpu) : Placement{};
  }

  TRAWL_JSON(Site, name, scheduler, ssh, ssh_options, workdir, host, account, needs_account, partition, qos,
             slurm_cluster, gpu_request, select, filesystems, directives, omit, setup, job_template,
             scheduler_env, gpus, partitions, settings, whole_node, cpu_on, min_time, max_time, max_jobs,
             writable, local_disk, datasets, worker, controller, jobs_can_submit, poll_interval,
             min_poll_interval, submit_interval, settle_time, launcher, launcher_options, max_nodes,
             divides_cpus, setup_is_shipped, ask_queue, placements, prices, occupancy, cpu_account)
};

}  // namespace trawl::spec
