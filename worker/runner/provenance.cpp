#include "worker/runner/provenance.h"

#include <sys/utsname.h>

#include <fstream>

#include "common/processes.h"
#include "common/subprocess.h"

namespace trawl::runner {
namespace {

Json cpu_model() {
  std::ifstream description("/proc/cpuinfo");
  for (std::string line; std::getline(description, line);) {
    if (line.starts_with("model name")) return trim(line.substr(line.find(':') + 1));
  }
  return nullptr;
}

}  // namespace

Json describe_node() {
  utsname system{};
  ::uname(&system);
  Json node = {{"trawl_version", TRAWL_VERSION}, {"host", host_name()},
               {"kernel", system.release},       {"architecture", system.machine},
               {"cpu_model", cpu_model()},       {"cpus_allowed", allowed_cpus().size()}};
  write_field(node, "cuda_visible_devices", environment_variable("CUDA_VISIBLE_DEVICES"));
  return node;
}

}  // namespace trawl::runner
