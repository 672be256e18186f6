#include "orchestrator/spec/site/this_machine.h"

#include <boost/regex.hpp>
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

struct Slice {
  std::string profile;
  std::string uuid;
  std::int64_t memory = 0;
};

// `nvidia-smi -L` lists them under their card.
std::vector<Slice> slices_of(const std::string& card, const std::string& devices) {
  static const boost::regex pattern(R"(MIG +(\dg\.(\d{1,4})gb).*\(UUID: (MIG-[\w/-]+)\))");
  std::vector<Slice> slices;
  bool is_its_card = false;
  for (const auto& line : lines_of(devices)) {
    if (line.starts_with("GPU ")) is_its_card = contains(line, card + ")");
    if (boost::smatch found; is_its_card && boost::regex_search(line, found, pattern))
      slices.push_back({found[1], found[3], std::stoll(found[2]) << 30});
  }
  return slices;
}

bool is_visible(const std::string& index, const std::string& uuid,
                const std::optional<std::string>& visible_devices) {
  return !visible_devices ||
         std::ranges::any_of(split(*visible_devices, ','), [&](const std::string& device) {
           return !device.empty() && (device == index || (contains(device, "-") && uuid.starts_with(device)));
         });
}

}  // namespace

std::vector<GpuType> parse_gpu_listing(const std::string& listing,
                                       const std::optional<std::string>& visible_devices,
                                       const std::string& devices) {
  std::vector<GpuType> types;
  std::vector<GpuType> sliced;
  Strings models;
  for (const auto& line : lines_of(listing)) {
    const Strings fields = split(line, ',');
    if (fields.size() != 4) continue;
    const bool is_card_visible = is_visible(fields[0], trim(fields[1]), visible_devices);
    const std::vector<Slice> slices = slices_of(trim(fields[1]), devices);
    for (const Slice& slice : slices) {
      const std::string name = short_gpu_name(trim(fields[3])) + "_" + slice.profile;
      // A process can use only one slice.
      if ((is_card_visible || is_visible("", slice.uuid, visible_devices)) &&
          std::ranges::count(sliced, name, &GpuType::name) == 0)
        sliced.push_back({.name = name, .device = slice.uuid, .memory = slice.memory});
    }
    if (!is_card_visible || !slices.empty()) continue;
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
  types.insert(types.end(), sliced.begin(), sliced.end());
  return types;
}

std::vector<GpuType> detect_gpus() {
  const Command query{
      {"nvidia-smi", "--query-gpu=index,uuid,memory.total,name", "--format=csv,noheader,nounits"}};
  const CommandResult result = run_command(query, kPatience);
  if (!result.succeeded()) return {};
  const auto visible = query.environment.find("CUDA_VISIBLE_DEVICES");
  return parse_gpu_listing(result.output,
                           visible == query.environment.end() ? std::nullopt : std::optional(visible->second),
                           run_command({{"nvidia-smi", "-L"}}, kPatience).output);
}

Strings names_of_this_host() { return {host_name(), trim(run_command({{"hostname", "-f"}}, 2).output)}; }

}  // namespace trawl::spec
