#include "orchestrator/spec/values/range.h"

#include <fmt/format.h>

#include <cmath>

#include "common/builtin/workload.h"
#include "common/text/units.h"
#include "common/trial/settings.h"

namespace trawl::spec {
namespace {

struct Range {
  std::optional<double> from, to, step, times;
  std::optional<std::int64_t> count;
  bool log = false;
  bool written_as_fractions = false;
};

struct Unit {
  std::function<double(const Node&)> read;
  const char* suffix;
};

Unit unit_of(const std::string& setting, bool builtin) {
  if (setting == kMem || (builtin && builtin::is_size(setting)))
    return {[](const Node& node) { return static_cast<double>(node.bytes()); }, "B"};
  if (setting == kTime || setting == kTrialTimeout) return {&Node::seconds, "s"};
  return {&Node::number, ""};
}

Range read_range(const Node& node, const Unit& unit, Diagnostics& diagnostics) {
  Range range;
  const auto read_amount = [&](std::optional<double>& amount) {
    return [&](const Node& value) {
      amount = unit.read(value);
      range.written_as_fractions |= value.value().is_number_float();
    };
  };
  Mapping fields(node, "a range", diagnostics);
  fields.require("from", read_amount(range.from));
  fields.require("to", read_amount(range.to));
  fields.read("step", read_amount(range.step));
  fields.read("times", [&](const Node& value) { range.times = value.number(); });
  fields.read("count", [&](const Node& value) { range.count = value.integer(2, kMostRangeValues); });
  fields.read("log", [&](const Node& value) { range.log = value.boolean(); });
  fields.finish();
  return range;
}

std::vector<double> points_of(const Range& range, const Node& node) {
  const double from = *range.from, to = *range.to;
  if (range.step.has_value() + range.times.has_value() + range.count.has_value() > 1) {
    node.fail("a range takes only one of step, times and count");
  }
  if (!range.step && !range.times && !range.count && (range.log || range.written_as_fractions)) {
    node.fail("this range needs step, times or count");
  }
  if (range.log && range.step) node.fail("log goes with count or times, not with step");
  const bool geometric = range.log || range.times;
  if (geometric && (from <= 0 || to <= 0)) node.fail("a range with times or log must lie above 0");

  const double length = geometric ? std::log(to / from) : to - from;
  const double stride = range.count   ? length / static_cast<double>(*range.count - 1)
                        : range.times ? std::log(*range.times)
                                      : range.step.value_or(1);
  const double strides = length == 0 ? 0 : std::floor(length / stride + kRangeRounding);
  if (!std::isfinite(strides) || !std::isfinite(stride) || strides < 0) {
    node.fail("this range never gets from 'from' to 'to'; check its ends, and its step or times");
  }
  if (strides >= kMostRangeValues)
    node.fail(fmt::format("this range is above the limit of {} values; use a larger step",
                          format_figure(kMostRangeValues)));

  std::vector<double> points;
  for (int i = 0; i <= strides; ++i) {
    const double point = !geometric    ? from + i * stride
                         : range.times ? from * std::pow(*range.times, i)
                                       : from * std::exp(i * stride);
    points.push_back(!geometric && std::abs(point) < kRangeRounding * std::abs(stride) ? 0 : point);
  }
  return points;
}

}  // namespace

std::string spell_point(double point, bool whole) {
  if (whole) return fmt::format("{:.0f}", std::round(point));
  const std::string text = fmt::format("{:.12g}", point);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string spell_spaced_range(const std::string& from, const std::string& to, bool whole, bool log) {
  return fmt::format("{{from: {}, to: {}, count: 5{}}}", spell_point(to_number(from).value_or(0), whole),
                     spell_point(to_number(to).value_or(0), whole), log ? ", log: true" : "");
}

std::vector<Node> expand_range(const Node& node, const std::string& setting, bool builtin,
                               Diagnostics& diagnostics) {
  const Unit unit = unit_of(setting, builtin);
  const Range range = read_range(node, unit, diagnostics);
  if (!range.from || !range.to) return {};
  std::vector<Node> values;
  const std::vector<double> points = points_of(range, node);
  // Between whole ends the values are counts of something, unless they lie too close to be.
  const auto round_alike = [](double one, double next) { return std::round(one) == std::round(next); };
  const bool whole = *unit.suffix == 'B' || (!range.written_as_fractions &&
                                             std::ranges::adjacent_find(points, round_alike) == points.end());
  values.reserve(points.size());
  for (double point : points)
    values.push_back(scalar_node(spell_point(point, whole) + unit.suffix, node.origin));
  return values;
}

}  // namespace trawl::spec
