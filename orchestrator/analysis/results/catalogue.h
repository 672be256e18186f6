// What measurements and flags mean. The tables of docs/reference/measurements.md are the only place that says
// it.
#pragma once

#include "common/json.h"

namespace trawl::analysis {

struct MeasurementInfo {
  std::string name;
  // Empty unless the report shows it.
  std::string title;
  std::string unit;
  std::string group;

  TRAWL_JSON(MeasurementInfo, name, title, unit)
};

const std::vector<MeasurementInfo>& known_measurements();

enum class FlagKind { kNote, kDoubt, kHardware };
constexpr auto names_of(FlagKind) { return std::array{"note", "doubt", "hardware"}; }

struct FlagInfo {
  FlagKind kind = FlagKind::kNote;
  // Its meaning, and what to do, as the end of a sentence.
  std::string explanation;
};

// By name.
const std::map<std::string, FlagInfo>& known_flags();

// One from a later release is a note that explains nothing.
FlagInfo flag_info(const std::string& flag);

}  // namespace trawl::analysis
