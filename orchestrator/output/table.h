// Aligned columns of plain text.
#pragma once

#include "common/json.h"
#include "common/measure/estimate.h"
#include "common/text/text.h"
#include "common/trial/settings.h"

namespace trawl::output {

class Table {
 public:
  // A heading that starts with '>' is for figures, which align right.
  explicit Table(const Strings& headings);
  void add(const Strings& cells);
  // Columns with no content are left out.
  std::string render(std::string_view indent = "") const { return lay_out(indent, false); }
  // For standard output. On a terminal, its headings and its column "state" stand out.
  std::string render_in_colour(std::string_view indent = "") const { return lay_out(indent, true); }

 private:
  std::string lay_out(std::string_view indent, bool in_colour) const;

  std::vector<bool> aligns_right_;
  std::vector<Strings> rows_;
};

// Without line breaks or terminal controls.
std::string one_line(std::string_view text);

// These give nothing for what is unknown.
std::string text_cell(const Json& value);
std::string figure_cell(std::optional<double> value);
std::string duration_cell(std::optional<double> seconds);
// "±1.2%"
std::string margin_cell(const Rate& rate);
// "a100 num_workers=8"
std::string configuration_cell(const std::string& gpu, const Settings& settings);

}  // namespace trawl::output
