// What the machine that trawl runs on has.
#pragma once

#include "orchestrator/spec/site/site.h"

namespace trawl::spec {

// One entry for each model of NVIDIA GPU that this process may use.
std::vector<GpuType> detect_gpus();
// From the lines of `nvidia-smi --query-gpu=index,uuid,memory.total,name --format=csv,noheader,nounits`.
std::vector<GpuType> parse_gpu_listing(const std::string& listing,
                                       const std::optional<std::string>& visible_devices,
                                       const std::string& devices = "");

// Its host name, and the full one.
Strings names_of_this_host();

}  // namespace trawl::spec
