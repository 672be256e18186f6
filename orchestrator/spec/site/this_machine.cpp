#include "orchestrator/spec/site/this_machine.h"

#include "common/os/processes.h"
#include "common/text/units.h"

namespace trawl::spec {
namespace {

constexpr double kPatience = 20;
constexpr double kMostGpuMebibytes = 1 << 30;

// "NVIDIA A100-SXM4-80GB" is a100, "Quadro RTX 8000" rtx8000 and "NVIDIA RTX A6000" a6000.
std::string short_gpu_name(std::string model) {
  std::ranges::replace(model, '-', ' ');
  std::string previous;
  const Strings words = split(lower_case(model), ' ');
  for (const auto& word : words) {
    if (const auto digit = word.find_first_of("0123456789"); digit != std::string::npos)
      return digit == 0 ? previous + word : word;
    previous = word;
  }
  return words.size() > 1 ? join({words.begin() + 1, words.end()}, "_") : "gpu";
}

bool is_visible(const std::string& index, const std::string& uuid,
                const std::optional<std::string>& visible_devices) {
  return !visible_devices ||
         std::ranges::any_of(split(*visible_devices, ','), [&](const std::string& device) {
           return device == index || (device.starts_with("GPU-") && uuid.starts_with(device));
         });
}

}  // namespace

std::vector<GpuType> parse_gpu_listing(const std::string& listing,
                                       const std::optional<std::string>& visible_devices) {
  std::vector<GpuType> types;
  Strings models;
  for (const auto& line : lines_of(listing)) {
    const Strings fields = split(line, ',');
    if (fields.size() != 4 || !is_visible(fields[0], trim(fields[1]), visible_devices)) continue;
    if (const auto known = std::ranges::find(models, fields[3]); known != models.end()) {
      types[known - models.begin()].device += "," + trim(fields[1]);
      continue;
    }
    models.push_back(fields[3]);
    GpuType type{.name = short_gpu_name(trim(fields[3])), .device = trim(fields[1])};
    if (const auto mebibytes = to_number(trim(fields[2])); mebibytes > 0 && mebibytes < kMostGpuMebibytes)
      type.memory = static_cast<std::int64_t>(*mebibytes) * kMebibyte;
    if (std::ranges::count(types, type.name, &GpuType::name) > 0) type.name += "_" + fields[0];
    types.push_back(type);
  }
  return types;
}

std::vector<GpuType> detect_gpus() {
  const Command query{
      {"nvidia-smi", "--query-gpu=index,uuid,memory.total,name", "--format=csv,noheader,nounits"}};
  const CommandResult result = run_command(query, kPatience);
  if (!result.succeeded()) return {};
  const auto visible = query.environment.find("CUDA_VISIBLE_DEVICES");
  return parse_gpu_listing(
      result.output, visible == query.environment.end() ? std::nullopt : std::optional(visible->second));
}

Strings names_of_this_host() { return {host_name(), trim(run_command({{"hostname", "-f"}}, 2).output)}; }

}  // namespace trawl::spec
