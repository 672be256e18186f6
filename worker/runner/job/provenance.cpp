#include "worker/runner/job/provenance.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/utsname.h>

#include <boost/algorithm/string/replace.hpp>
#include <fstream>
#include <set>

#include "common/os/processes.h"

namespace trawl::runner {
namespace {

constexpr double kVersionTimeLimit = 5;

Json cpu_model() {
  std::ifstream description("/proc/cpuinfo");
  for (std::string line; std::getline(description, line);) {
    if (line.starts_with("model name")) return trim(line.substr(line.find(':') + 1));
  }
  return nullptr;
}

std::string first_line_of(const fs::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

std::vector<fs::path> entries_in(const fs::path& folder) {
  std::error_code absent;
  return {fs::directory_iterator(folder, absent), {}};
}

// "InfiniBand 200 Gb/sec (4X HDR)". The fastest Ethernet stands in where there is nothing better.
Json interconnect() {
  std::set<std::string> links;
  for (const fs::path& adapter : entries_in("/sys/class/infiniband")) {
    for (const fs::path& port : entries_in(adapter / "ports")) {
      if (contains(first_line_of(port / "state"), "ACTIVE"))
        links.insert(first_line_of(port / "link_layer") + " " + first_line_of(port / "rate"));
    }
  }
  if (!entries_in("/sys/class/cxi").empty()) links.insert("Slingshot");
  if (!links.empty()) return join({links.begin(), links.end()});
  double megabits = 0;
  for (const fs::path& adapter : entries_in("/sys/class/net")) {
    if (std::error_code unreadable; fs::exists(adapter / "device", unreadable))
      megabits = std::max(megabits, to_number(first_line_of(adapter / "speed")).value_or(0));
  }
  return megabits > 0 ? Json(fmt::format("Ethernet {} Gb/sec", megabits / 1000)) : Json();
}

// Open MPI says it in its first line, and MPICH in its second.
Json mpi_version() {
  if (!find_program("mpiexec")) return nullptr;
  const CommandResult result = run_command({{"mpiexec", "--version"}}, kVersionTimeLimit);
  const Strings lines = lines_of(result.succeeded() ? result.output : "");
  if (lines.empty()) return nullptr;
  return lines.size() > 1 && lines[1].starts_with("Version:") ? "MPICH " + trim(lines[1].substr(8))
                                                              : lines[0];
}

}  // namespace

Json describe_node() {
  utsname system{};
  ::uname(&system);
  Json node = {{"trawl_version", TRAWL_VERSION}, {"host", host_name()},
               {"kernel", system.release},       {"architecture", system.machine},
               {"cpu_model", cpu_model()},       {"cpus_allowed", allowed_cpus().size()},
               {"interconnect", interconnect()}, {"mpi", mpi_version()}};
  write_field(node, "cuda_visible_devices", environment_variable("CUDA_VISIBLE_DEVICES"));
  const auto virtual_env = environment_variable("VIRTUAL_ENV");
  write_field(node, "python_environment", virtual_env ? virtual_env : environment_variable("CONDA_PREFIX"));
  const auto modules = environment_variable("LOADEDMODULES");
  node["modules"] = modules ? split(*modules, ':') : Strings{};
  // Each trial fills in those that it can.
  for (const char* name : {"git_commit", "git_dirty", "file_system", "gpu_model", "gpu_driver"})
    node[name] = nullptr;
  return node;
}

Json describe_gpus(const std::vector<Gpu>& gpus) {
  if (gpus.empty()) return Json::object();
  Json facts = {{"gpu_model", gpus[0].model}, {"gpu_driver", gpus[0].driver}};
  write_field(facts, "gpu_memory_total", gpus[0].memory);
  for (const Gpu& gpu : gpus) facts["gpu_uuids"].push_back(gpu.uuid);
  return facts;
}

Json file_system_type(const fs::path& path) {
  std::error_code absent;
  const std::string place = fs::canonical(path, absent).string() + "/";
  const File table("/proc/self/mounts", O_RDONLY);
  Json type;
  std::size_t longest = 0;
  // A later mount hides an earlier one at the same place.
  for (const auto& line : lines_of(absent ? "" : table.read())) {
    const Strings fields = split(line, ' ');
    const std::string point =
        boost::replace_all_copy(fields.at(1), "\\040", " ") + (fields[1] == "/" ? "" : "/");
    if (!place.starts_with(point) || point.size() < longest) continue;
    longest = point.size();
    type = fields.at(2);
  }
  return type;
}

}  // namespace trawl::runner
