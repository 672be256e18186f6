// A measured figure, and how sure it is.
#pragma once

#include "common/json.h"

namespace trawl {

// With 95% confidence. In JSON it is [low, high].
struct Interval {
  double low = 0;
  double high = 0;

  bool operator==(const Interval&) const = default;
  friend void to_json(Json& json, const Interval& interval) { json = {interval.low, interval.high}; }
  friend void from_json(const Json& json, Interval& interval) { interval = {json.at(0), json.at(1)}; }
};

struct Estimate {
  double value = 0;
  std::optional<Interval> interval;

  // With no interval, these are the value.
  double low() const { return interval ? interval->low : value; }
  double high() const { return interval ? interval->high : value; }
  // Half of the interval's width, as a share of the value.
  double margin() const { return value > 0 ? (high() - low()) / 2 / value : 0; }
  bool overlaps(const Estimate& other) const { return low() <= other.high() && other.low() <= high(); }
  bool operator==(const Estimate&) const = default;
};

// In samples a second, if there is one.
using Rate = std::optional<Estimate>;
inline std::optional<double> value_of(const Rate& rate) {
  return rate ? std::optional(rate->value) : std::nullopt;
}
inline std::optional<Interval> interval_of(const Rate& rate) { return rate ? rate->interval : std::nullopt; }

// Journals and the database keep a rate as three fields of whatever has it.
template <typename Source>
void read_field(const Source& source, const char* /*key*/, Rate& rate) {
  std::optional<double> value, low, high;
  read_field(source, "samples_per_s", value);
  read_field(source, "ci_low", low);
  read_field(source, "ci_high", high);
  if (value) rate = {*value, low && high ? std::optional(Interval{*low, *high}) : std::nullopt};
}

inline void write_field(Json& object, const char* /*key*/, const Rate& rate) {
  const auto interval = interval_of(rate);
  write_field(object, "samples_per_s", value_of(rate));
  write_field(object, "ci_low", interval ? Json(interval->low) : Json());
  write_field(object, "ci_high", interval ? Json(interval->high) : Json());
}

}  // namespace trawl
