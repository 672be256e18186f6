#include "orchestrator/scheduler/discover.h"

#include "common/error.h"
#include "common/text/units.h"
#include "orchestrator/scheduler/scheduler.h"

namespace trawl::scheduler {

std::string yaml_text(const std::string& text) {
  const bool is_plain =
      !text.empty() &&
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-") ==
          std::string::npos;
  return is_plain ? text : dump(Json(text));
}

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

std::string output_of(const Strings& arguments) {
  const CommandResult result = run_command({arguments}, kCommandTimeLimit);
  if (!result.succeeded()) throw Failure(fmt::format("{}: {}", arguments[0], result.error_message()));
  return result.output;
}

}  // namespace trawl::scheduler
