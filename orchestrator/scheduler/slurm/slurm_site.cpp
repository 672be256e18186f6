#include "orchestrator/scheduler/slurm/slurm_site.h"

#include "common/text/units.h"
#include "orchestrator/scheduler/discover.h"

namespace trawl::scheduler {

namespace {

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

}  // namespace trawl::scheduler
