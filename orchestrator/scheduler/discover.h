// Writing a site file from what a scheduler says about itself.
#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "common/text/text.h"

namespace trawl::scheduler {

struct FoundGpu {
  // The keys that ask for it.
  std::string request;
  std::int64_t cpus = 0;
  std::int64_t mem = 0;
};

struct FoundPartition {
  std::string name;
  bool is_default = false;
  std::string max_time;
  std::set<std::string> gpus;
};

struct Discovery {
  std::map<std::string, FoundGpu> gpus;
  std::vector<FoundPartition> partitions;

  // Of several kinds of node, the smallest share stands.
  void add_gpu(const std::string& name, FoundGpu gpu) {
    const auto [known, is_new] = gpus.emplace(name, gpu);
    known->second.cpus = std::min(known->second.cpus, gpu.cpus);
    known->second.mem = std::min(known->second.mem, gpu.mem);
  }
};

// Quoted if it must be.
std::string yaml_text(const std::string& text);

// The number that the text starts with, as in "64+", or 0 if that is no count of CPUs, GPUs or mebibytes.
std::int64_t whole_number(const std::string& text);

// The lines of a site file, from `scheduler:` on.
std::string describe_discovery(const char* scheduler, Discovery found);

// Throws Failure if the command fails.
std::string output_of(const Strings& arguments);

}  // namespace trawl::scheduler
