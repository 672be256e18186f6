#include "orchestrator/spec/values/wandb_values.h"

#include <fmt/format.h>

#include <cmath>

#include "common/error.h"
#include "orchestrator/spec/values/range.h"

namespace trawl::spec {
namespace {

const Strings kWandbKeys = {"value", "values", "min", "max",  "distribution", "probabilities",
                            "mu",    "sigma",  "q",   "desc", "parameters"};

std::string wandb_text(const Node& map, const char* key) {
  return map.find(key) == nullptr ? "" : map.find(key)->scalar;
}

// What to write for it under a stage's `sweep`.
std::string respell_wandb_values(const Node& parameter) {
  if (const Node* values = parameter.find("values")) return values->as_yaml();
  if (const Node* value = parameter.find("value")) return "[" + value->as_yaml() + "]";
  std::string low = wandb_text(parameter, "min"), high = wandb_text(parameter, "max");
  if (!to_number(low) || !to_number(high)) return "[VALUE, VALUE]";
  const std::string distribution = wandb_text(parameter, "distribution");
  const bool log = contains(distribution, "log");
  // Without _values, the ends are logarithms.
  if (log && !distribution.ends_with("_values")) {
    const double sign = distribution.starts_with("inv_") ? -1 : 1;
    for (std::string* end : {&low, &high}) *end = fmt::format("{:.4g}", std::exp(sign * *to_number(*end)));
  }
  const std::string q = parameter.find("q") == nullptr ? "1" : wandb_text(parameter, "q");
  if (distribution == "q_uniform") return fmt::format("{{from: {}, to: {}, step: {}}}", low, high, q);
  const bool has_whole_ends = (low + high).find_first_of(".eE") == std::string::npos;
  if (distribution == "int_uniform" || (distribution.empty() && has_whole_ends))
    return fmt::format("{{from: {}, to: {}}}", low, high);
  return spell_spaced_range(low, high, distribution.starts_with("q_") && has_whole_ends, log);
}

struct RespeltParameter {
  std::string name;
  std::string values;
};

// Nested parameters get dotted names, as W&B passes them.
void respell_parameters(const Node& parameters, const std::string& prefix,
                        std::vector<RespeltParameter>& all) {
  for (std::size_t i = 0; i < parameters.keys.size(); ++i) {
    const std::string name = prefix + parameters.keys[i].scalar;
    if (const Node* nested = parameters.items[i].find("parameters")) {
      respell_parameters(*nested, name + ".", all);
    } else {
      all.push_back({name, respell_wandb_values(parameters.items[i])});
    }
  }
}

[[noreturn]] void refuse_nesting(const Node& parameters, const std::string& prefix) {
  std::vector<RespeltParameter> all;
  respell_parameters(parameters, prefix, all);
  Strings entries;
  for (const auto& [name, values] : all) entries.push_back(fmt::format("{}: {}", name, values));
  parameters.fail(
      fmt::format("a stage's 'sweep' has no 'parameters' within it; write sweep: {{{}}}", join(entries)));
}

// W&B's macros, filled in.
Node respell_command(const Node& file, const std::vector<RespeltParameter>& parameters) {
  const Node* own = file.find("command");
  Node command{Node::Kind::kList};
  const auto add = [&](const std::string& word) { command.items.push_back(scalar_node(word, {})); };
  for (const auto& word :
       own != nullptr && own->is_list() ? own->texts() : Strings{"${interpreter}", "${program}", "${args}"}) {
    if (word == "${interpreter}") {
      add("python");
    } else if (word == "${program}") {
      add(file.find("program") == nullptr ? "train.py" : wandb_text(file, "program"));
    } else if (word.starts_with("${args")) {
      for (const auto& parameter : parameters)
        add(fmt::format("{0}{1}={{{{{1}}}}}", word == "${args_no_hyphens}" ? "" : "--", parameter.name));
    } else if (word != "${env}") {
      add(word);
    }
  }
  return command;
}

}  // namespace

bool is_wandb_parameter(const Node& node) {
  return !node.keys.empty() &&
         std::ranges::all_of(node.keys, [](const Node& key) { return is_one_of(key.scalar, kWandbKeys); });
}

const Node* wandb_constant(const Node& node) {
  return is_wandb_parameter(node) ? node.find("value") : nullptr;
}

std::vector<Node> expand_wandb_parameter(const Node& key, const Node& parameter) {
  if (key.scalar == "parameters" && !is_wandb_parameter(parameter)) refuse_nesting(parameter, "");
  if (const Node* nested = parameter.find("parameters")) refuse_nesting(*nested, key.scalar + ".");
  const Node* values = parameter.find("values");
  const Node* value = parameter.find("value");
  if (values == nullptr && value == nullptr) {
    parameter.fail(fmt::format("trawl tries a list of values, and draws from no distribution; write {}: {}",
                               key.scalar, respell_wandb_values(parameter)));
  }
  const auto adds_nothing = [&](const Node& other) {
    return other.scalar == (values != nullptr ? "values" : "value") || other.scalar == "desc" ||
           (other.scalar == "distribution" &&
            is_one_of(wandb_text(parameter, "distribution"), Strings{"categorical", "constant"}));
  };
  if (const auto other = std::ranges::find_if_not(parameter.keys, adds_nothing);
      other != parameter.keys.end()) {
    other->fail(fmt::format("every listed value is tried, so '{}' has no meaning; write {}: {}",
                            other->scalar, key.scalar, respell_wandb_values(parameter)));
  }
  if (values == nullptr) return {*value};
  if (!values->is_list() || values->items.empty())
    values->fail("'values' is a list of one or more, as in [1, 2]");
  return values->items;
}

void refuse_wandb_file(const Node& document) {
  const Node* parameters = document.find("parameters");
  if (parameters == nullptr || !parameters->is_map() || document.find("workload") != nullptr) return;
  std::vector<RespeltParameter> all;
  respell_parameters(*parameters, "", all);
  const std::string method = wandb_text(document, "method");
  std::string sweep = fmt::format("workload:\n  command: {}\nstages:\n  - search: {}\n    sweep:",
                                  respell_command(document, all).as_yaml(),
                                  method == "bayes"    ? "adaptive"
                                  : method == "random" ? "random"
                                                       : "grid");
  for (const auto& [name, values] : all) sweep += fmt::format("\n      {}: {}", name, values);
  throw BadInput(
      document.origin.locate(
          "this is a sweep file of Weights & Biases. To measure the speed of those values, write:") +
      "\n\n" + sweep);
}

}  // namespace trawl::spec
