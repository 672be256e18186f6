#include "orchestrator/spec/values/settings_reader.h"

#include <fmt/format.h>

#include <set>

#include "common/text/placeholders.h"
#include "common/text/secrets.h"
#include "common/text/units.h"
#include "orchestrator/spec/sweep/builtin.h"
#include "orchestrator/spec/sweep/secret_checks.h"
#include "orchestrator/spec/values/hydra_values.h"
#include "orchestrator/spec/values/range.h"
#include "orchestrator/spec/values/wandb_values.h"

namespace trawl::spec {
namespace {

const Strings kResourceNames = {"cpus",  "mem",           "time",           "trial_timeout",
                                "nodes", "gpus_per_node", "ranks_per_node", "runs_per_gpu"};
const Strings kBareResourceNames = {"cpus", "mem", "nodes", "gpus_per_node", "ranks_per_node"};
constexpr int kMostCpus = 4096;
constexpr int kMostOnANode = 256;
constexpr int kMostCopies = 64;
constexpr std::int64_t kLargestGlobalBatch = 1 << 30;
// With these, the size of any grid is finite as a double.
constexpr std::size_t kMostSweptNames = 64;
constexpr std::size_t kMostSweptValues = 500'000;

Node renamed(const Node& key, const std::string& prefix) {
  return scalar_node(prefix + key.scalar, key.origin);
}

// Such as 0,25, 2_048 or "1; 2". A program may also want just that, as in "0,1" for two devices.
bool is_misspelt_number(const Node& node) {
  return !node.quoted && !node.scalar.empty() &&
         std::isdigit(static_cast<unsigned char>(node.scalar[0])) != 0 &&
         node.scalar.find_first_not_of("0123456789.e-,;_ ，") == std::string::npos &&
         node.scalar.find_first_of(",;_，") != std::string::npos;
}

// In brackets, YAML reads 0,001 as 0 and 001.
bool follows_decimal_comma(const Node& item, const Node& previous) {
  return !item.quoted && item.scalar.size() > 1 && item.scalar.starts_with('0') &&
         item.scalar.find_first_not_of("0123456789") == std::string::npos &&
         previous.value().is_number_integer() && item.origin.line == previous.origin.line &&
         item.origin.column == previous.origin.column + std::ssize(previous.scalar) + 1;
}

void claim_name(const std::string& name, const Node& key, Layer& layer) {
  if (!layer.origins.emplace(name, key.origin).second) {
    key.fail(fmt::format("'{}' is already set or swept here; keep one", name));
  }
  if ((name == kBatchSize || name == kGlobalBatchSize) && layer.origins.contains(kBatchSize) &&
      layer.origins.contains(kGlobalBatchSize))
    key.fail("'global_batch_size' sets each rank's 'batch_size'; keep one");
}

}  // namespace

std::string SettingsReader::setting_name(const Node& key) const {
  const std::string& name = key.text();
  if (is_one_of(name, kBareResourceNames)) return kResourcePrefix + name;
  if (name == kGlobalBatchSize || name == kLauncher) return name;
  if (name.starts_with(kResourcePrefix)) {
    const std::string resource = name.substr(kResourcePrefix.size());
    if (resource == "gpu" || resource == "gpus")
      key.fail("GPU types belong to a stage, as in 'gpus: [a100]'; their count is 'gpus_per_node'");
    if (resource == "memory") key.fail("unknown resource 'memory'; the closest is 'mem'");
    scalar_node(resource, key.origin).choice("resource", kResourceNames);
  } else if (name.starts_with(kEnvPrefix)) {
    const std::string variable = name.substr(kEnvPrefix.size());
    if (!is_variable_name(variable))
      key.fail(fmt::format("'{}' cannot be a variable's name; use letters, digits and '_'", variable));
  } else if (builtin_) {
    key.choice("parameter of the built-in worker", builtin_parameter_names());
  } else if (!is_parameter_name(name)) {
    key.fail(fmt::format(
        "'{}' cannot be a parameter's name; start with a letter, then use letters, digits and _ . - /",
        name));
  }
  return name;
}

Json SettingsReader::setting_value(const std::string& name, const Node& node) const {
  if (name == kCpus) return node.integer(1, kMostCpus);
  if (name == kNodes) return node.integer(1, kMostRanks);
  if (name == kGpusPerNode || name == kRanksPerNode) return node.integer(1, kMostOnANode);
  if (name == kRunsPerGpu) return node.integer(1, kMostCopies);
  if (name == kGlobalBatchSize) return node.integer(1, kLargestGlobalBatch);
  if (name == kLauncher) return node.choice("launcher", launcher::kAll);
  if (name == kTime) return node.walltime();
  if (name == kMem) {
    if (node.bytes() < kMebibyte) node.fail("a trial needs at least 1M of memory");
    return node.bytes();
  }
  if (name == kTrialTimeout) {
    if (node.seconds() <= 0) node.fail("trial_timeout must be above 0");
    return node.seconds();
  }
  if (name.starts_with(kEnvPrefix)) {
    if (node.text().starts_with('$') && names_a_secret(name)) {
      diagnostics_.warn(node.origin,
                        fmt::format("'env' is passed as typed, so trials get the text {} and not a secret; "
                                    "export it in ~/.secrets, and add 'setup: [{}]' to the workload",
                                    node.scalar, kSecretsFileLine));
    }
    return node.scalar;
  }
  if (name == kBatchSize && lower_case(node.scalar) == kLargestBatch) return kLargestBatch;
  if (builtin_) return builtin_parameter_value(name, node);
  // trawl counts with these itself, so they are numbers even in quotes.
  if (is_one_of(name, kLoaderKnobs) && to_number(node.scalar))
    return scalar_node(node.scalar, node.origin).value();
  if (is_misspelt_number(node)) {
    diagnostics_.warn(node.origin,
                      fmt::format("'{}' is passed on as text; write numbers like 2048 or 0.25 and "
                                  "lists like [1, 2], or put it in quotes",
                                  node.scalar));
  }
  return node.value();
}

void SettingsReader::add_fixed(const Node& key, const Node& typed, Layer& layer) const {
  const std::string name = setting_name(key);
  const Node& value = wandb_constant(typed) != nullptr ? *wandb_constant(typed) : typed;
  // A program may well take {min: 0, max: 1} as one value.
  const bool is_sweep = (!value.quoted && is_hydra_call(value.scalar) && is_hydra_sweep(value.scalar)) ||
                        (is_wandb_parameter(value) &&
                         (value.find("values") != nullptr || value.find("distribution") != nullptr));
  if (is_sweep || (value.is_list() && (builtin_ || !is_parameter(name)))) {
    value.fail(
        fmt::format("'{}' takes one value here; to try several, put it under a stage's 'sweep'", name));
  }
  claim_name(name, key, layer);
  layer.fixed[name] = setting_value(name, value);
}

std::vector<Node> SettingsReader::values_to_try(const Node& key, const Node& values, const Axis& axis) const {
  if (is_wandb_parameter(values) || (values.is_map() && key.scalar == "parameters"))
    return expand_wandb_parameter(key, values);
  if (axis.names.size() > 1) return values.is_list() ? values.items : values.list();
  if (values.is_map()) return expand_range(values, axis.names[0], builtin_, diagnostics_);
  // Between braces, and in JSON, it has to be in quotes.
  if (is_hydra_call(values.scalar)) return expand_hydra_sweep(values);
  if (!values.is_list()) {
    if (!values.quoted && is_hydra_sweep(values.scalar))
      values.fail("a list needs brackets: " + respell_hydra_sweep(values));
    return {values};
  }
  std::vector<Node> items;
  for (const Node& item : values.items) {
    if (item.quoted || !is_hydra_call(item.scalar)) {
      items.push_back(item);
    } else if (items.size() <= kMostSweptValues) {
      std::ranges::move(expand_hydra_sweep(item), std::back_inserter(items));
    }
  }
  return items;
}

void SettingsReader::add_axis(const Node& key, const Node& values, Layer& layer) const {
  Axis axis;
  std::size_t names = 0;
  for (const Axis& earlier : layer.axes) names += earlier.names.size();
  for (const auto& part : split(key.text(), ',')) {
    if (++names > kMostSweptNames)
      key.fail(fmt::format("a stage sweeps at most {} settings", kMostSweptNames));
    axis.names.push_back(setting_name(scalar_node(trim(part), key.origin)));
    claim_name(axis.names.back(), key, layer);
  }
  const bool paired = axis.names.size() > 1;
  if (values.is_null() || (values.is_list() && values.items.empty()))
    values.fail(fmt::format("'{}' has no values to try", key.scalar));

  if (swept_values_ > kMostSweptValues) return;
  const std::vector<Node> items = values_to_try(key, values, axis);
  swept_values_ += items.size();
  if (swept_values_ > kMostSweptValues) {
    values.fail(fmt::format("with this, the sweep's lists and ranges are above the limit of {} values in all",
                            format_figure(kMostSweptValues)));
  }

  std::set<Json> seen;
  for (const Node& item : items) {
    diagnostics_.attempt([&] {
      if (paired && (!item.is_list() || item.items.size() != axis.names.size())) {
        item.fail(
            fmt::format("expected a list of {} values, one for each of {}", axis.names.size(), key.scalar));
      }
      const Strings words = split(item.scalar, ' ');
      if (!item.quoted && words.size() > 1 &&
          std::ranges::all_of(words, [](const std::string& word) { return to_number(word).has_value(); })) {
        item.fail(fmt::format("values need commas between them: [{}]", join(words)));
      }
      if (&item != items.data() && follows_decimal_comma(item, *(&item - 1))) {
        item.fail(fmt::format("a comma separates values, so {},{} is two; write numbers like 2048 or 0.25",
                              (&item - 1)->scalar, item.scalar));
      }
      Json row = Json::array();
      for (const auto& name : axis.names)
        row.push_back(setting_value(name, paired ? item.items[row.size()] : item));
      if (seen.insert(row).second) {
        axis.rows.push_back(std::move(row));
      } else {
        diagnostics_.warn(
            item.origin,
            fmt::format("this value of '{}' is listed twice and runs once; 'repeats' runs it again",
                        key.scalar));
      }
    });
  }
  layer.axes.push_back(std::move(axis));
}

void SettingsReader::read_fixed(Mapping& fields, Layer& layer) const {
  const auto read_under = [&](const std::string& prefix) {
    return [&, prefix](const Node& map) {
      read_entries(map, diagnostics_, [&](const Node& key, const Node& value) {
        add_fixed(renamed(key, prefix), value, layer);
      });
    };
  };
  fields.read("params", read_under(""));
  fields.read("env", read_under(kEnvPrefix));
  fields.read("resources", [&](const Node& map) { read_resources(map, layer); });
  fields.read("trial_timeout",
              [&](const Node& value) { add_fixed(scalar_node(kTrialTimeout, value.origin), value, layer); });
}

void SettingsReader::read_resources(const Node& map, Layer& layer) const {
  read_entries(map, diagnostics_, [&](const Node& key, const Node& value) {
    if (value.is_list() || (value.is_map() && wandb_constant(value) == nullptr) ||
        is_hydra_call(value.scalar)) {
      add_axis(renamed(key, kResourcePrefix), value, layer);
    } else {
      add_fixed(renamed(key, kResourcePrefix), value, layer);
    }
  });
}

void SettingsReader::read_sweep(const Node& map, Layer& layer) const {
  read_entries(map, diagnostics_, [&](const Node& key, const Node& values) { add_axis(key, values, layer); });
}

void SettingsReader::refuse_axes(const Layer& layer, std::string_view where) const {
  for (const Axis& axis : layer.axes) {
    diagnostics_.error(layer.origins.at(axis.names[0]),
                       fmt::format("{} cannot sweep '{}'; give one value", where, axis.names[0]));
  }
}

}  // namespace trawl::spec
