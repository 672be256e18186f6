// A checked site file. It is stored with the sweep, so the field names are a format.
#pragma once

#include "common/json.h"
#include "common/subprocess.h"
#include "orchestrator/spec/settings.h"

namespace trawl::spec {

inline constexpr const char* kLocalScheduler = "local";
inline constexpr const char* kSlurmScheduler = "slurm";

struct GpuType {
  std::string name;
  // The type in --gres=gpu:TYPE:1. Empty asks for any GPU.
  std::string gres;
  std::string constraint;
  std::string partition;
  // On a local site: its CUDA_VISIBLE_DEVICES.
  std::string device;
  std::optional<std::int64_t> memory;

  TRAWL_JSON(GpuType, name, gres, constraint, partition, device, memory)
};

struct Site {
  std::string name;
  std::string scheduler = kLocalScheduler;
  std::string account;
  std::string partition;
  std::string qos;
  Strings directives;
  Strings setup;
  std::vector<GpuType> gpus;
  // Default resources.
  Settings settings = Settings::object();
  // The text of the job template.
  std::string job_template;
  // Variables for the scheduler's commands.
  Environment scheduler_env;
  double poll_interval = 60;
  // How long a late result, or a job whose submission got no answer, is waited for.
  double settle_time = 60;
  // The machine of a local site.
  std::string host;

  bool is_local() const { return scheduler == kLocalScheduler; }

  Strings gpu_names() const {
    Strings names;
    for (const GpuType& type : gpus) names.push_back(type.name);
    return names;
  }

  const GpuType* find_gpu(std::string_view type) const {
    const auto found = std::ranges::find(gpus, type, &GpuType::name);
    return found == gpus.end() ? nullptr : &*found;
  }

  TRAWL_JSON(Site, name, scheduler, account, partition, qos, directives, setup, gpus, settings, job_template,
             scheduler_env, poll_interval, settle_time, host)
};

}  // namespace trawl::spec
