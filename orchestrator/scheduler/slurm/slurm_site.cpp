#include "orchestrator/scheduler/slurm/slurm_site.h"

#include <fmt/format.h>
#include <boost/regex.hpp>
#include "common/text/units.h"
#include "orchestrator/scheduler/discover.h"
#include "orchestrator/spec/site/slices.h"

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
    // The node is shared out by cards, of which a slice is a part.
    double cards = 0;
    for (const auto& [type, of_type] : gpus)
      cards += static_cast<double>(of_type) * spec::share_of_card(type).value_or(1);
    for (const auto& [type, of_type] : gpus) {
      const std::string type_name = type.empty() ? "gpu" : lower_case(type);
      known->gpus.insert(type_name);
      const auto share = [&, part = spec::share_of_card(type).value_or(1) / cards](std::int64_t whole) {
        constexpr double kRounding = 1e-6;
        return static_cast<std::int64_t>(static_cast<double>(whole) * std::min(1.0, part) + kRounding);
      };
      found.add_gpu(type_name, {"gres: " + yaml_text(type), share(whole_number(fields[3])),
                                share(whole_number(fields[4]) * kMebibyte)});
    }
    if (gpus.empty()) known->gpus.insert("cpu");
  }
  // With no node that lacks a GPU, a job without one runs beside them.
  if (std::ranges::none_of(found.partitions, [](const auto& one) { return one.gpus.contains("cpu"); })) {
    for (auto& partition : found.partitions) partition.gpus.insert("cpu");
  }
  return describe_discovery("slurm", found);
}

std::string describe_slurm_prices(const std::string& partitions, const std::string& configuration) {
  constexpr double kMegabytesInAGb = 1024;
  static const boost::regex weights_of_gpus(R"(TRESBillingWeights=(\S*gres/gpu\S*))", boost::regex::icase);
  static const boost::regex weight(R"((cpu|mem|gres/gpu)(?::([\w.-]+))?=(\d{1,9}(?:\.\d{1,9})?)([mg]?))");
  const bool takes_largest = contains(configuration, "MAX_TRES");
  // Where partitions differ, the first to name a weight gives it.
  std::map<std::string, double> prices, by_type;
  for (const auto& line : lines_of(partitions)) {
    boost::smatch found;
    if (!boost::regex_search(line, found, weights_of_gpus)) continue;
    for (const auto& entry : split(lower_case(found.str(1)), ',')) {
      if (!boost::regex_match(entry, found, weight)) continue;
      const double value = std::stod(found[3]);
      if (found[2].matched) {
        by_type.emplace(found[2], value);
      } else if (found[1] == "mem") {
        prices.emplace("mem_gb", found[4] == "g" ? value : value * kMegabytesInAGb);
      } else {
        prices.emplace(found[1] == "cpu" ? "cpu" : "gpu", value);
      }
    }
  }
  if (prices.empty() && by_type.empty()) return "";
  std::string text =
      fmt::format("cost:\n  unit: billing-hours\n  combine: {}\n", takes_largest ? "largest" : "sum");
  for (const auto& [name, price] : prices) text += fmt::format("  {}: {}\n", name, price);
  if (!by_type.empty()) text += "  gpus:\n";
  // A GPU of a type counts as a GPU too.
  const double any_gpu = prices.contains("gpu") ? prices["gpu"] : 0;
  for (const auto& [type, price] : by_type)
    text += fmt::format("    {}: {}\n", yaml_text(type),
                        takes_largest ? std::max(price, any_gpu) : price + any_gpu);
  return text;
}

}  // namespace trawl::scheduler
