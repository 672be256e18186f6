#include "orchestrator/output/table.h"

#include <fmt/format.h>

#include "common/text/units.h"
#include "orchestrator/output/colour.h"

namespace trawl::output {
namespace {

std::size_t width_of(const std::string& text) { return std::ranges::count_if(text, starts_character); }

}  // namespace

Table::Table(const Strings& headings) : rows_(1) {
  for (const auto& heading : headings) {
    aligns_right_.push_back(heading.starts_with('>'));
    rows_[0].push_back(heading.substr(aligns_right_.back() ? 1 : 0));
  }
}

void Table::add(const Strings& cells) {
  std::ranges::transform(cells, std::back_inserter(rows_.emplace_back()), one_line);
}

std::string Table::lay_out(std::string_view indent, bool in_colour) const {
  Strings lines(rows_.size(), std::string(indent));
  for (std::size_t column = 0; column < aligns_right_.size(); ++column) {
    if (std::all_of(rows_.begin() + 1, rows_.end(), [&](const Strings& row) { return row[column].empty(); }))
      continue;
    std::size_t width = 0;
    for (const Strings& row : rows_) width = std::max(width, width_of(row[column]));
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const std::string& text = rows_[i][column];
      const Tone tone = i == 0                        ? Tone::kStrong
                        : rows_[0][column] == "state" ? tone_of_state(text)
                                                      : Tone::kPlain;
      const std::string cell = in_colour ? painted(text, tone) : text;
      const std::string padding(width - width_of(text), ' ');
      lines[i].append(aligns_right_[column] ? padding + cell : cell + padding).append("  ");
    }
  }
  std::string text;
  for (const auto& line : lines) text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return text;
}

std::string one_line(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');
  return line;
}

std::string text_cell(const Json& value) { return value.is_null() ? "" : one_line(plain_text(value)); }

std::string figure_cell(std::optional<double> value) { return value ? format_figure(*value) : ""; }

std::string duration_cell(std::optional<double> seconds) { return seconds ? format_duration(*seconds) : ""; }

std::string margin_cell(const Rate& rate) {
  return interval_of(rate) ? fmt::format("±{:.1f}%", 100 * (rate->high() / rate->value - 1)) : "";
}

std::string configuration_cell(const std::string& gpu, const Settings& settings) {
  return one_line(trim(gpu + " " + describe_settings(settings)));
}

}  // namespace trawl::output
