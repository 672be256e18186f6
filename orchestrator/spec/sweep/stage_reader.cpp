#include "orchestrator/spec/sweep/stage_reader.h"

#include <fmt/format.h>

#include <set>

#include "common/protocol.h"
#include "common/search/adaptive_search.h"
#include "common/text/units.h"
#include "orchestrator/spec/sweep/own_program.h"

namespace trawl::spec {
namespace {

constexpr int kMostRepeats = 100'000;
constexpr std::int64_t kDefaultDraws = 20;
constexpr std::int64_t kMostAdaptiveTrials = 2000;
constexpr int kMostRemeasured = 100;
constexpr int kMostProfiledSteps = 100'000;
constexpr std::size_t kMostExclusions = 1000;

Constraint read_constraint(const Node& metric, const Node& bounds, Diagnostics& diagnostics) {
  Constraint constraint{metric_name(metric)};
  const auto amount = [&](const Node& value) {
    const bool is_size = metric.scalar == kGpuMemoryMetric || !value.value().is_number();
    return is_size ? static_cast<double>(value.bytes()) : value.number();
  };
  Mapping fields(bounds, "a constraint", diagnostics);
  fields.read("min", [&](const Node& value) { constraint.min = amount(value); });
  fields.read("max", [&](const Node& value) { constraint.max = amount(value); });
  fields.finish();
  if (bounds.keys.empty()) bounds.fail("a constraint needs 'min' or 'max'");
  return constraint;
}

Objective read_objective(const Node& node, Diagnostics& diagnostics) {
  Objective objective;
  Mapping fields(node, "the objective", diagnostics);
  fields.read("maximize", [&](const Node& value) { objective.metric = metric_name(value); });
  fields.read("minimize", [&](const Node& value) {
    if (node.find("maximize") != nullptr) value.fail("an objective has either 'maximize' or 'minimize'");
    objective = {metric_name(value), false};
  });
  fields.read("subject_to", [&](const Node& map) {
    read_entries(map, diagnostics, [&](const Node& metric, const Node& bounds) {
      objective.constraints.push_back(read_constraint(metric, bounds, diagnostics));
    });
  });
  fields.finish();
  return objective;
}

void read_measure(const Node& node, MeasureRule& rule, Diagnostics& diagnostics) {
  Mapping fields(node, "'measure'", diagnostics);
  fields.read("within", [&](const Node& value) { rule.within = value.share(); });
  fields.read("min_time", [&](const Node& value) { rule.min_time = value.seconds(); });
  fields.read("max_time", [&](const Node& value) { rule.max_time = value.seconds(); });
  fields.finish();
  if (rule.max_time <= 0) node.fail("max_time must be above 0");
  if (rule.min_time <= rule.max_time) return;
  if (node.find("min_time") != nullptr && node.find("max_time") != nullptr)
    node.fail("min_time is above max_time");
  // The one that was written wins over the one that was inherited.
  rule.min_time = rule.max_time = node.find("min_time") != nullptr ? rule.min_time : rule.max_time;
}

// By name.
using SweptValues = std::map<std::string, std::set<Json>>;

SweptValues swept_values(const Space& space) {
  SweptValues values;
  for (const Axis& axis : space.axes) {
    for (const Json& row : axis.rows) {
      for (std::size_t column = 0; column < row.size(); ++column)
        values[axis.names[column]].insert(row[column]);
    }
  }
  return values;
}

void read_exclusion(const Node& node, const SweptValues& swept, StageSource& source,
                    const SettingsReader& settings, Diagnostics& diagnostics) {
  Json exclusion = Json::object();
  read_entries(node, diagnostics, [&](const Node& key, const Node& values) {
    const bool is_gpu = key.scalar == "gpu";
    const std::string name = is_gpu ? key.scalar : settings.setting_name(key);
    if (!is_gpu) source.excluded_names.push_back(scalar_node(name, key.origin));
    for (const Node& item : values.list()) {
      const Json value = is_gpu ? Json(lower_case(item.text())) : settings.setting_value(name, item);
      if (swept.contains(name) && !swept.at(name).contains(value)) {
        item.fail(fmt::format("this excludes nothing, because the stage never tries {}",
                              describe_setting(name, value)));
      }
      if (is_gpu) source.excluded_gpus.push_back(scalar_node(value, item.origin));
      exclusion[name].push_back(value);
    }
  });
  if (node.keys.empty()) node.fail("an empty exclusion would leave out everything");
  source.stage.space.exclusions.push_back(exclusion);
}

void read_search(Mapping& fields, Stage& stage) {
  fields.read("search", [&](const Node& value) {
    const std::string& search = value.choice("search", {"grid", "random", "adaptive", "ladder"});
    stage.ladder = search == "ladder";
    stage.adaptive = search == "adaptive";
    if (search != "grid" && !stage.ladder)
      stage.draws = stage.adaptive ? default_search_budget(stage.space) : kDefaultDraws;
  });
  fields.read("trials", [&](const Node& value) {
    if (!stage.draws)
      value.fail("'trials' says how many configurations to try, so it needs 'search: random' or 'adaptive'");
    stage.draws =
        value.integer(1, stage.adaptive ? kMostAdaptiveTrials : static_cast<std::int64_t>(kMostTrials));
  });
  fields.read("seed", [&](const Node& value) { stage.seed = value.integer(0, std::int64_t{1} << 53); });
}

void check_search(const Node& search, const Stage& stage) {
  const char* kind = stage.ladder ? "a ladder" : "an adaptive search";
  if (stage.space.axes.empty()) search.fail(fmt::format("{} needs a 'sweep' to search", kind));
  if (stage.adaptive && stage.repeats > 1)
    search.fail("an adaptive search measures its leaders again by itself; remove 'repeats'");
  for (const Axis& axis : stage.space.axes) {
    for (std::size_t column = 0; column < axis.names.size(); ++column) {
      const std::string& name = axis.names[column];
      if (name == kTime || name == kTrialTimeout || is_one_of(name, kShapeSettings))
        search.fail(fmt::format("{} runs within a job, so it cannot sweep '{}'", kind, name));
      if (name == kBatchSize &&
          std::ranges::any_of(axis.rows, [&](const Json& row) { return row[column] == kLargestBatch; }))
        search.fail(
            fmt::format("{} needs batch sizes that are numbers; find 'max' in a stage before it", kind));
    }
  }
}

void inherit_axes(const Layer& inherited, Layer& layer) {
  for (const Axis& axis : inherited.axes) {
    if (layer.origins.emplace(axis.names[0], inherited.origins.at(axis.names[0])).second)
      layer.axes.push_back(axis);
  }
}

}  // namespace

Json read_profile(const Node& node, Diagnostics& diagnostics) {
  Json profile = {{"tool", "torch"},
                  {"wait", protocol::kProfileWait},
                  {"warmup", protocol::kProfileWarmup},
                  {"active", protocol::kProfileActive},
                  {"repeat", 1}};
  const auto read_tool = [&](const Node& value) {
    profile["tool"] = value.choice("profiler", {"torch", "cprofile", protocol::kLinesTool});
  };
  if (!node.is_map()) {
    if (node.value().is_boolean()) return node.boolean() ? profile : Json();
    read_tool(node);
    return profile;
  }
  Mapping fields(node, "'profile'", diagnostics);
  fields.read("tool", read_tool);
  for (const std::string name : {"wait", "warmup", "active", "repeat"}) {
    const int least = name == "wait" || name == "warmup" ? 0 : 1;
    fields.read(name, [&](const Node& value) { profile[name] = value.integer(least, kMostProfiledSteps); });
  }
  fields.finish();
  return profile;
}

void read_stage_defaults(Mapping& fields, Stage& stage, Diagnostics& diagnostics) {
  fields.read("repeats",
              [&](const Node& value) { stage.repeats = static_cast<int>(value.integer(1, kMostRepeats)); });
  fields.read("objective", [&](const Node& value) { stage.objective = read_objective(value, diagnostics); });
  fields.read("measure", [&](const Node& value) { read_measure(value, stage.measure, diagnostics); });
  fields.read("tolerance", [&](const Node& value) { stage.tolerance = value.share(); });
  fields.read("remeasure", [&](const Node& value) {
    stage.remeasure = static_cast<int>(value.integer(0, kMostRemeasured));
  });
  fields.read("profile", [&](const Node& value) { stage.profile = read_profile(value, diagnostics); });
  fields.read("cache", [&](const Node& value) {
    stage.cache = enum_named<CacheState>(
        value.choice("state of the page cache", {name_of(CacheState::kCold), name_of(CacheState::kWarm)}));
  });
  fields.read("max_wait", [&](const Node& value) { stage.max_wait = value.seconds(); });
}

StageSource read_stage(const Node& node, Stage defaults, const Layer& inherited,
                       const SettingsReader& settings, Diagnostics& diagnostics) {
  StageSource source{std::move(defaults), node.origin};
  Stage& stage = source.stage;
  Mapping fields(node, "a stage", diagnostics);
  fields.read("name", [&](const Node& value) { stage.name = value.text(); });
  fields.read("baseline", [&](const Node& value) { stage.baseline = value.boolean(); });
  fields.read("hand_on", [&](const Node& value) { stage.informs_only = !value.boolean(); });
  fields.read("mode", [&](const Node& value) {
    stage.mode = enum_named<Mode>(value.choice("mode", all_names<Mode>())).value_or(Mode::kTrain);
  });
  fields.read("gpus", [&](const Node& value) {
    if (value.is_list() && value.items.empty()) value.fail("the list is empty; write [cpu] for no GPU");
    for (const Node& gpu : value.list()) {
      if (gpu.value().is_number() && gpu.number() < 100)
        gpu.fail("'gpus' names GPU types, as in [cpu, a100] or all; it is not a count");
      stage.gpus.push_back(lower_case(gpu.name()));
      source.gpus.push_back(scalar_node(stage.gpus.back(), gpu.origin));
    }
  });

  read_stage_defaults(fields, stage, diagnostics);
  Layer layer;
  settings.read_fixed(fields, layer);
  fields.read("sweep", [&](const Node& value) { settings.read_sweep(value, layer); });
  if (stage.hands_on()) inherit_axes(inherited, layer);
  stage.fixed = std::move(layer.fixed);
  stage.space.axes = std::move(layer.axes);
  source.setting_origins = std::move(layer.origins);

  fields.read("exclude", [&](const Node& list) {
    if (list.items.size() > kMostExclusions)
      list.fail(fmt::format("a stage has at most {} exclusions", format_figure(kMostExclusions)));
    const SweptValues swept = swept_values(stage.space);
    for (const Node& item : list.list())
      diagnostics.attempt([&] { read_exclusion(item, swept, source, settings, diagnostics); });
  });
  read_search(fields, stage);
  fields.finish();
  if (stage.searches()) check_search(*node.find("search"), stage);
  if (stage.ladder) {
    stage.least_runs = std::exchange(stage.repeats, 1);
    stage.remeasure = std::max(stage.remeasure, stage.least_runs - 1);
  }
  // Repeats are measured again as it is, and only a rate is known to be worth it.
  if (stage.repeats > 1 || !stage.objective.seeks_speed() || !stage.profile.is_null()) stage.remeasure = 0;
  return source;
}

}  // namespace trawl::spec
