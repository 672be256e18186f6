#include "orchestrator/analysis/results/catalogue.h"

#include "common/text/text.h"
#include "orchestrator/spec/embedded.h"

namespace trawl::analysis {

namespace {

// The cells of each row under the heading, without the name's backquotes.
std::vector<Strings> catalogue_rows(std::string_view heading) {
  std::vector<Strings> rows;
  bool is_inside = false;
  for (const auto& line : lines_of(spec::embedded_file("docs/reference/measurements.md"))) {
    if (line.starts_with("## ")) is_inside = line.substr(3) == heading;
    if (!is_inside || !line.starts_with("| `")) continue;
    Strings& cells = rows.emplace_back(split(line.substr(1), '|'));
    std::ranges::transform(cells, cells.begin(), trim);
    std::erase(cells[0], '`');
    for (std::string& cell : cells) std::ranges::replace(cell, '`', '\'');
  }
  return rows;
}

}  // namespace

const std::vector<MeasurementInfo>& known_measurements() {
  static const auto all = [] {
    std::vector<MeasurementInfo> found;
    for (const Strings& row : catalogue_rows("Measurements"))
      found.push_back({row.at(0), row.at(1), row.at(2), row.at(3)});
    return found;
  }();
  return all;
}

const std::map<std::string, FlagInfo>& known_flags() {
  static const auto all = [] {
    std::map<std::string, FlagInfo> found;
    for (const Strings& row : catalogue_rows("Flags"))
      found[row.at(0)] = {Json(row.at(1)).get<FlagKind>(),
                          row.at(2) + (row.at(3).empty() ? "" : "; " + row.at(3))};
    return found;
  }();
  return all;
}

FlagInfo flag_info(const std::string& flag) {
  return known_flags().contains(flag) ? known_flags().at(flag) : FlagInfo{};
}

}  // namespace trawl::analysis
