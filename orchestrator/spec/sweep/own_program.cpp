#include "orchestrator/spec/sweep/own_program.h"

#include "common/error.h"
#include "common/text/output_pattern.h"
#include "common/text/placeholders.h"

namespace trawl::spec {
namespace {

constexpr std::size_t kMostPatterns = 100;
constexpr std::size_t kLongestPattern = 1000;

bool prints_its_rate(const Workload& workload) {
  return std::ranges::any_of(workload.patterns, [](const auto& entry) { return gives_rate(entry.first); });
}

void read_patterns(const Node& map, Workload& workload, Diagnostics& diagnostics) {
  if (map.keys.size() > kMostPatterns) map.fail("a workload has at most 100 metrics");
  read_entries(map, diagnostics, [&](const Node& key, const Node& value) {
    if (value.is_map() || value.is_list()) value.fail("a pattern is text; put it in single quotes");
    if (value.text().size() > kLongestPattern) value.fail("a pattern has at most 1,000 characters");
    if (gives_rate(metric_name(key)) && prints_its_rate(workload))
      key.fail("samples_per_s, steps_per_s and step_s each give the rate; keep one");
    try {
      const OutputPattern compiles(value.scalar);
    } catch (const BadInput& error) {
      value.fail(error.what());
    }
    workload.patterns[key.scalar] = value.scalar;
  });
}

void read_reporter(const Node& node, Json& options, Diagnostics& diagnostics) {
  if (!node.is_map()) {
    options = node.boolean() ? Json{{"attach", true}, {"protect", true}} : Json();
    return;
  }
  Mapping fields(node, "'reporter'", diagnostics);
  for (const char* name : {"attach", "protect", "phases", "warm_start"})
    fields.read(name, [&](const Node& value) { options[name] = value.boolean(); });
  // Asked for by name, it sets the loader also of a program whose rate is printed.
  if (node.find("attach") != nullptr) options.erase("observe");
  for (const char* name : {"loader", "unit"})
    fields.read(name, [&](const Node& value) { options[name] = value.text(); });
  fields.read("samples_per_step", [&](const Node& value) {
    if (value.number() <= 0) value.fail("samples_per_step must be above 0");
    options["samples_per_step"] = value.value();
  });
  fields.read("writable", [&](const Node& list) {
    for (const Node& item : list.list()) options["writable"].push_back(item.path().string());
  });
  fields.finish();
}

}  // namespace

const std::string& metric_name(const Node& node) {
  const std::string lower = lower_case(node.text());
  if (lower != node.scalar && (gives_rate(lower) || lower == kGpuMemoryMetric))
    node.fail(fmt::format("letter case counts in a metric's name; write '{}'", lower));
  return node.scalar;
}

Strings words_of_commands(const Workload& workload) {
  Strings words = workload.command;
  for (const Variant& variant : workload.launch.variants)
    words.insert(words.end(), variant.command.begin(), variant.command.end());
  return words;
}

void read_reporting(Mapping& fields, Workload& workload, Diagnostics& diagnostics) {
  const auto for_commands = [&](const Node& value) {
    if (workload.command.empty()) value.fail("this is for a workload with a 'command'");
  };
  fields.read("metrics", [&](const Node& map) {
    for_commands(map);
    read_patterns(map, workload, diagnostics);
  });
  if (!workload.command.empty()) {
    workload.reporter = {{"attach", true}, {"protect", true}};
    if (prints_its_rate(workload)) workload.reporter["observe"] = true;
  }
  fields.read("reporter", [&](const Node& value) {
    for_commands(value);
    read_reporter(value, workload.reporter, diagnostics);
  });
}

Strings placeholders_of(const Cluster& cluster, const Stage& stage) {
  Strings texts = words_of_commands(cluster.workload);
  for (const Variant& variant : cluster.workload.launch.variants) {
    for (const auto& [name, value] : variant.env) texts.push_back(value);
  }
  for (const Settings* settings : {&cluster.settings, &stage.fixed}) {
    for (const Json& value : section(*settings, kEnvPrefix)) texts.push_back(value);
  }
  return placeholders_in(join(texts, "\n"));
}

bool asks_for_parameter(const Cluster& cluster, const Stage& stage, const std::string& name) {
  if (cluster.workload.is_builtin() || is_one_of(name, placeholders_of(cluster, stage))) return true;
  if (name == kStorage && cluster.workload.staging.is_wanted()) return true;
  const auto& variants = cluster.workload.launch.variants;
  if (name == kLauncher || std::ranges::count(variants, name, &Variant::parameter) > 0) return true;
  return name == kGlobalBatchSize && asks_for_parameter(cluster, stage, kBatchSize);
}

bool is_attached_to(const Workload& workload) { return reporter_measures(workload.reporter); }

}  // namespace trawl::spec
