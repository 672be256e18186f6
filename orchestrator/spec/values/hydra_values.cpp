#include "orchestrator/spec/values/hydra_values.h"

#include <fmt/format.h>

#include <cmath>

#include "common/text/units.h"
#include "orchestrator/spec/values/range.h"

namespace trawl::spec {
namespace {

// These change only the order or the labels of what they wrap, and a stage's winner depends on neither.
const Strings kHydraWrappers = {"sort", "shuffle", "tag"};
const Strings kOtherHydraFunctions = {"range", "choice", "interval", "glob", "int", "float", "str", "bool"};
constexpr std::size_t kLongestSpeltList = 12;

// At the commas that no bracket or quote encloses.
Strings split_arguments(const std::string& text) {
  Strings parts(1);
  int depth = 0;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '\\' && i + 1 < text.size()) {
      parts.back() += text.substr(i++, 2);
      continue;
    }
    if (quote != 0) {
      if (letter == quote) quote = 0;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else if (letter == ',' && depth == 0) {
      parts.emplace_back();
      continue;
    } else {
      depth +=
          static_cast<int>(contains("([{", {&letter, 1})) - static_cast<int>(contains(")]}", {&letter, 1}));
    }
    parts.back() += letter;
  }
  for (auto& part : parts) part = trim(part);
  return parts;
}

struct HydraCall {
  std::string function;
  Strings arguments;
  std::map<std::string, std::string> named;
  bool is_closed = false;
};

std::optional<HydraCall> parse_call(const std::string& text) {
  const auto open = text.find('(');
  if (open == std::string::npos || split_arguments(text).size() > 1) return std::nullopt;
  HydraCall call{trim(text.substr(0, open))};
  if (!is_one_of(call.function, kHydraWrappers) && !is_one_of(call.function, kOtherHydraFunctions))
    return std::nullopt;
  call.is_closed = text.ends_with(')');
  for (const auto& argument : split_arguments(text.substr(open + 1, text.size() - open - 2))) {
    const auto end = argument.find_first_not_of("abcdefghijklmnopqrstuvwxyz ");
    if (end != std::string::npos && end > 0 && argument[end] == '=') {
      call.named[trim(argument.substr(0, end))] = trim(argument.substr(end + 1));
    } else {
      call.arguments.push_back(argument);
    }
  }
  return call;
}

bool is_written_whole(const std::string& number) { return number.find_first_of(".eE") == std::string::npos; }

class HydraSweep {
 public:
  explicit HydraSweep(const Node& node) : node_(node), text_(trim(node.scalar)) {
    if (std::ranges::count(text_, '(') > kDeepestNesting) fail("this has too many calls");
  }

  // Nothing unless it is an interval, which has no list of values.
  std::optional<std::string> interval_as_range() const {
    bool log = false, whole = false;
    auto call = parse_call(text_);
    for (; call && call->function != "interval" && !call->arguments.empty();
         call = parse_call(call->arguments.back())) {
      log = log || (call->function == "tag" && is_one_of("log", call->arguments));
      whole = whole || call->function == "int";
    }
    if (!call || call->function != "interval") return std::nullopt;
    const Strings ends = numbers_of(*call, {"start", "end"});
    if (ends[0].empty() || ends[1].empty()) fail("an interval needs two ends");
    return spell_spaced_range(ends[0], ends[1], whole, log);
  }

  std::vector<Node> values() const {
    if (const auto range = interval_as_range())
      fail("an interval has no list of values; say how many to try, as in " + *range);
    return values_of(text_);
  }

 private:
  [[noreturn]] void fail(const std::string& cause) const {
    node_.fail(fmt::format("in {}, {}", text_, cause));
  }

  std::vector<Node> values_of(const std::string& text) const {
    const auto call = parse_call(text);
    if (!call) return elements(split_arguments(text));
    if (!call->is_closed) fail("the call must end with a closing parenthesis");
    if (call->function == "range") return range(*call);
    if (call->function == "glob")
      fail("trawl cannot see Hydra's config groups; list the names, as in [a, b]");
    if (is_one_of(call->function, kHydraWrappers)) return wrapped(*call);
    if (call->function != "choice" || !call->named.empty())
      fail("only plain values can be swept; write them as the program is to get them, as in [1, 2]");
    return elements(call->arguments);
  }

  std::vector<Node> wrapped(const HydraCall& call) const {
    if (call.named.contains("sweep")) return values_of(call.named.at("sweep"));
    if (call.arguments.empty()) fail("there is nothing to sweep; write a list, as in [1, 2]");
    return call.function == "tag" || call.arguments.size() == 1 ? values_of(call.arguments.back())
                                                                : elements(call.arguments);
  }

  std::vector<Node> elements(const Strings& texts) const {
    std::vector<Node> values;
    for (const auto& text : texts) {
      if (text.empty()) fail("a value is missing; write a list, as in [1, 2]");
      if (parse_call(text)) fail("a call cannot be one of several values; write them all as one list");
      values.push_back(element(text));
    }
    return values;
  }

  Node element(const std::string& text) const {
    if (text.starts_with('[') && text.ends_with(']')) {
      const std::string inside = trim(text.substr(1, text.size() - 2));
      if (std::ranges::count(inside, '[') > kDeepestNesting) fail("this has too many brackets");
      return {.kind = Node::Kind::kList,
              .origin = node_.origin,
              .items = inside.empty() ? std::vector<Node>{} : elements(split_arguments(inside))};
    }
    const bool is_quoted = text.size() > 1 && (text[0] == '"' || text[0] == '\'') && text.back() == text[0];
    Node value = scalar_node(is_quoted ? text.substr(1, text.size() - 2) : text, node_.origin);
    value.quoted = is_quoted;
    return value;
  }

  // In the order of `names`; empty where one is left out.
  Strings numbers_of(const HydraCall& call, const Strings& names) const {
    Strings numbers = call.arguments;
    if (numbers.size() > names.size()) fail(fmt::format("{} takes only {}", call.function, join(names)));
    numbers.resize(names.size());
    for (const auto& [name, value] : call.named) {
      const auto position = std::ranges::find(names, name);
      if (position == names.end()) fail(fmt::format("{} takes only {}", call.function, join(names)));
      numbers[position - names.begin()] = value;
    }
    for (auto& number : numbers) {
      std::erase(number, '_');
      if (number.starts_with('+')) number.erase(0, 1);
      if (!number.empty() && !to_number(number)) fail(fmt::format("'{}' is not a number", number));
    }
    return numbers;
  }

  // As in Python, it stops short of its end.
  std::vector<Node> range(const HydraCall& call) const {
    Strings numbers = numbers_of(call, {"start", "stop", "step"});
    if (numbers[1].empty()) std::swap(numbers[0], numbers[1]);
    if (numbers[1].empty()) fail("the end is missing; write it like range(2,6)");
    const double start = to_number(numbers[0]).value_or(0), step = to_number(numbers[2]).value_or(1);
    const double count = std::ceil((*to_number(numbers[1]) - start) / step - kRangeRounding);
    if (step == 0 || count < 1)
      fail("there are no values, since a range leaves out its end; check its ends and step");
    if (count > kMostRangeValues)
      fail(fmt::format("the range is above the limit of {} values; use a larger step",
                       format_figure(kMostRangeValues)));
    const bool whole = std::ranges::all_of(numbers, is_written_whole);
    std::vector<Node> values;
    for (int i = 0; i < count; ++i) {
      const double point = start + i * step;
      values.push_back(scalar_node(
          spell_point(std::abs(point) < kRangeRounding * std::abs(step) ? 0 : point, whole), node_.origin));
    }
    return values;
  }

  const Node& node_;
  std::string text_;
};

}  // namespace

bool is_hydra_call(const std::string& text) { return parse_call(trim(text)).has_value(); }

bool is_hydra_sweep(const std::string& text) {
  const auto call = parse_call(trim(text));
  if (!call) return split_arguments(text).size() > 1;
  // A cast or a sort of one value is one value.
  return is_one_of(call->function, Strings{"range", "choice", "interval", "glob"}) ||
         call->arguments.size() != 1 || contains(call->arguments[0], "(");
}

std::vector<Node> expand_hydra_sweep(const Node& sweep) { return HydraSweep(sweep).values(); }

std::string respell_hydra_sweep(const Node& sweep) {
  const HydraSweep hydra(sweep);
  if (const auto range = hydra.interval_as_range()) return *range;
  if (trim(sweep.scalar).starts_with("glob(")) return "[NAME, NAME]";
  const Node list{.kind = Node::Kind::kList, .items = hydra.values()};
  return list.items.size() > kLongestSpeltList && is_hydra_call(sweep.scalar) ? dump(Json(sweep.scalar))
                                                                              : list.as_yaml();
}

}  // namespace trawl::spec
