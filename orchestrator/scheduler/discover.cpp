#include "orchestrator/scheduler/discover.h"

#include <fmt/format.h>

#include <set>

#include "common/error.h"
#include "common/os/processes.h"
#include "common/text/units.h"
#include "orchestrator/scheduler/pbs/pbs_output.h"
#include "orchestrator/spec/site/this_machine.h"

namespace trawl::scheduler {
namespace {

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

std::string yaml_text(const std::string& text) {
  const bool is_plain =
      !text.empty() &&
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-") ==
          std::string::npos;
  return is_plain ? text : dump(Json(text));
}

// The number that the text starts with, as in "64+", or 0 if that is no count of CPUs, GPUs or mebibytes.
std::int64_t whole_number(const std::string& text) {
  constexpr std::int64_t kMost = 1 << 30;
  const std::int64_t number = std::strtoll(text.c_str(), nullptr, 10);
  return number > 0 && number <= kMost ? number : 0;
}

std::string describe_discovery(const char* scheduler, Discovery found) {
  std::string text =
      fmt::format("scheduler: {}\n# account: YOUR-ACCOUNT\n# setup: [module load cuda]\n\n", scheduler);
  text += found.gpus.empty() ? "gpus: {}\n" : "# cpus and mem are a node's share for each GPU.\ngpus:\n";
  for (const auto& [name, gpu] : found.gpus) {
    Strings keys = {gpu.request, fmt::format("cpus: {}", std::max<std::int64_t>(1, gpu.cpus))};
    if (gpu.mem >= kMebibyte) keys.push_back(fmt::format("mem: {}M", gpu.mem / kMebibyte));
    std::erase(keys, "");
    text += fmt::format("  {}: {{{}}}\n", yaml_text(name), join(keys));
  }
  if (found.partitions.empty()) return text;
  std::ranges::stable_sort(found.partitions, std::greater(), &FoundPartition::is_default);
  text += "\n# A job goes to the first that suits it. Remove those that you may not use.\npartitions:\n";
  for (const FoundPartition& partition : found.partitions) {
    Strings keys = {"name: " + yaml_text(partition.name)};
    if (!partition.max_time.empty()) keys.push_back("max_time: " + yaml_text(partition.max_time));
    Strings types;
    std::ranges::transform(partition.gpus, std::back_inserter(types), yaml_text);
    if (!types.empty()) keys.push_back(fmt::format("gpus: [{}]", join(types)));
    text += fmt::format("  - {{{}}}\n", join(keys));
  }
  return text;
}

// "gpu:a100:4(S:0-1),gpu:1g.5gb:7,shard:8": each type of GPU, with its count. An untyped one is "".
std::map<std::string, std::int64_t> gpus_in_gres(const std::string& gres) {
  std::string bare;
  int depth = 0;
  for (char letter : gres) {
    depth += letter == '(' ? 1 : 0;
    if (depth == 0) bare += letter;
    depth -= letter == ')' ? 1 : 0;
  }
  std::map<std::string, std::int64_t> gpus;
  for (const auto& entry : split(bare, ',')) {
    const Strings parts = split(entry, ':');
    if (parts[0] == "gpu" && parts.size() > 1 && whole_number(parts.back()) > 0)
      gpus[parts.size() > 2 ? parts[1] : ""] += whole_number(parts.back());
  }
  return gpus;
}

std::string describe_workstation() {
  std::string text = fmt::format("scheduler: local\nresources: {{cpus: {}}}\n", allowed_cpus().size());
  const auto gpus = spec::detect_gpus();
  text += gpus.empty() ? "gpus: {}\n" : "gpus:\n";
  for (const auto& gpu : gpus)
    text += fmt::format("  {}: {{device: {}}}\n", yaml_text(gpu.name), yaml_text(gpu.device));
  return text;
}

std::string output_of(const Strings& arguments) {
  const CommandResult result = run_command({arguments}, kCommandTimeLimit);
  if (!result.succeeded()) throw Failure(fmt::format("{}: {}", arguments[0], result.error_message()));
  return result.output;
}

}  // namespace

std::string describe_slurm_site(const std::string& nodes) {
  Discovery found;
  for (const auto& line : lines_of(nodes)) {
    const Strings fields = split(line, '|');
    if (fields.size() != 6 || fields[1] != "up") continue;
    const bool is_default = fields[0].ends_with('*');
    const std::string name = fields[0].substr(0, fields[0].size() - (is_default ? 1 : 0));
    auto known = std::ranges::find(found.partitions, name, &FoundPartition::name);
    if (known == found.partitions.end())
      known = found.partitions.insert(known, {name, is_default, contains(fields[2], ":") ? fields[2] : ""});

    const auto gpus = gpus_in_gres(fields[5]);
    std::int64_t count = 0;
    for (const auto& [type, of_type] : gpus) count += of_type;
    for (const auto& [type, of_type] : gpus) {
      const std::string type_name = type.empty() ? "gpu" : lower_case(type);
      known->gpus.insert(type_name);
      found.add_gpu(type_name, {"gres: " + yaml_text(type), whole_number(fields[3]) / count,
                                whole_number(fields[4]) * kMebibyte / count});
    }
    if (gpus.empty()) known->gpus.insert("cpu");
  }
  // With no node that lacks a GPU, a job without one runs beside them.
  if (std::ranges::none_of(found.partitions, [](const auto& one) { return one.gpus.contains("cpu"); })) {
    for (auto& partition : found.partitions) partition.gpus.insert("cpu");
  }
  return describe_discovery("slurm", found);
}

std::string describe_pbs_site(const std::string& nodes, const std::string& queues,
                              const std::string& default_queue) {
  Discovery found;
  for (auto& [name, node] : read_pbs_listing(nodes)) {
    const std::int64_t count = whole_number(node["resources_available.ngpus"]);
    if (count <= 0) continue;
    const std::string& mem = node["resources_available.mem"];
    FoundGpu gpu{"", whole_number(node["resources_available.ncpus"]) / count,
                 mem.empty() ? 0 : parse_bytes(mem) / count};
    std::string type = "gpu";
    // PBS has no standard name for the model; these are the ones that sites define.
    for (const std::string resource : {"gpu_model", "gpu_type", "gputype"}) {
      if (const std::string& model = node["resources_available." + resource]; !model.empty()) {
        type = lower_case(model);
        gpu.request = "select: " + yaml_text(fmt::format("{}={}", resource, model));
      }
    }
    found.add_gpu(type, gpu);
  }
  for (auto& [name, queue] : read_pbs_listing(queues)) {
    if (queue["enabled"] != "True" || queue["from_route_only"] == "True") continue;
    found.partitions.push_back({name, name == default_queue, queue["resources_max.walltime"]});
  }
  return describe_discovery("pbs", found);
}

std::string discover_site() {
  const auto scheduler = spec::answering_scheduler();
  if (!scheduler) return describe_workstation();
  if (scheduler == "Slurm")
    return describe_slurm_site(output_of({"sinfo", "--noheader", "--Node", "--format=%P|%a|%l|%c|%m|%G"}));
  auto servers = read_pbs_listing(output_of({"qstat", "-B", "-f", "-F", "json"}));
  return describe_pbs_site(output_of({"pbsnodes", "-a", "-F", "json"}),
                           output_of({"qstat", "-Q", "-f", "-F", "json"}),
                           servers.empty() ? "" : servers.begin()->second["default_queue"]);
}

}  // namespace trawl::scheduler
