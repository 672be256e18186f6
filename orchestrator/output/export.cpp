#include "orchestrator/output/export.h"

#include <fmt/format.h>

#include <set>

#include "common/units.h"
#include "orchestrator/output/table.h"

namespace trawl::output {
namespace {

struct Column {
  std::string heading;
  Json::json_pointer place;
  // How people want to read it. Programs get the value itself.
  std::function<std::string(const Json&)> show = text_cell;
};

Column column(const std::string& heading, const std::string& place = "",
              std::function<std::string(const Json&)> show = text_cell) {
  return {heading, Json::json_pointer("/" + (place.empty() ? heading : place)), std::move(show)};
}

Json cell_of(const Json& result, const Column& column) {
  if (!result.contains(column.place)) return nullptr;
  return column.heading == "flags" ? Json(join(result["flags"], " ")) : result[column.place];
}

// A column for each name that any trial has in that section.
void add_columns(const std::set<std::string>& names, const std::string& section, const Strings& taken,
                 std::vector<Column>& columns) {
  for (const auto& name : names) {
    const bool bare = section == "params" && !is_one_of(name, taken);
    columns.push_back({bare ? name : fmt::format("{}.{}", section, name),
                       Json::json_pointer() / section / name,
                       section == "measurements" ? figure_cell : text_cell});
  }
}

std::vector<Column> choose_columns(const ResultSource& results, bool for_programs) {
  std::map<std::string, std::set<std::string>> names;
  results([&](const Json& result) {
    for (const char* section : {"params", "env", "measurements"}) {
      for (const auto& [name, value] : result[section].items()) names[section].insert(name);
    }
  });
  std::vector<Column> columns = {column("trial_id"), column("stage"), column("mode"), column("cluster"),
                                 column("gpu")};
  std::vector<Column> after = {
      column("cpus", "resources/cpus"),
      column("mem", "resources/mem",
             [](const Json& bytes) { return bytes.is_null() ? "" : format_bytes(bytes); }),
      column("state"),
      column("samples_per_s", "", figure_cell),
      column("ci95_low", "ci95/0", figure_cell),
      column("ci95_high", "ci95/1", figure_cell),
      column("wait_s", "", figure_cell)};
  if (for_programs)
    after.insert(after.end(),
                 {column("job_id"), column("repeat"), column("cache"), column("flags"), column("cause")});
  Strings taken;
  for (const auto* list : {&columns, &after})
    std::ranges::transform(*list, std::back_inserter(taken), &Column::heading);

  add_columns(names["params"], "params", taken, columns);
  add_columns(names["env"], "env", taken, columns);
  columns.insert(columns.end(), after.begin(), after.end());
  if (for_programs) add_columns(names["measurements"], "measurements", taken, columns);
  return columns;
}

std::string csv_cell(const Json& value) {
  std::string text = value.is_null() ? "" : plain_text(value);
  // A spreadsheet would run it as a formula.
  if (value.is_string() && !text.empty() && contains("=+-@\t\r", text.substr(0, 1)) && !to_number(text))
    text.insert(0, "'");
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string markdown_cell(const std::string& text) {
  const auto is_word = [&](std::size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '<' || text[i] == '>' || text[i] == '&') {
      escaped += text[i] == '<' ? "&lt;" : text[i] == '>' ? "&gt;" : "&amp;";
      continue;
    }
    // Inside a word an underscore means nothing.
    if (contains("\\|*`[]~$", text.substr(i, 1)) || (text[i] == '_' && !(is_word(i - 1) && is_word(i + 1))))
      escaped += '\\';
    escaped += text[i];
  }
  return escaped;
}

std::string latex_cell(const std::string& text) {
  static const std::map<char, const char*> commands = {{'\\', "textbackslash"},  {'~', "textasciitilde"},
                                                       {'^', "textasciicircum"}, {'<', "textless"},
                                                       {'>', "textgreater"},     {'|', "textbar"}};
  std::string escaped;
  for (char letter : text) {
    if (const auto command = commands.find(letter); command != commands.end()) {
      escaped += fmt::format("\\{}{{}}", command->second);
    } else {
      if (contains("&%$#_{}", {&letter, 1})) escaped += '\\';
      escaped += letter;
    }
  }
  return escaped;
}

void export_json(const ResultSource& results, std::ostream& out) {
  const char* separator = "\n";
  out << '[';
  results([&](const Json& result) { out << std::exchange(separator, ",\n") << dump(result); });
  out << "\n]\n";
}

// One line of a table format.
struct LineFormat {
  std::string start, separator, end;
  std::function<std::string(const Column&, const Json&)> cell;

  void write(const std::vector<Column>& columns, const Json* result, std::ostream& out) const {
    Strings cells;
    for (const Column& one : columns)
      cells.push_back(result != nullptr ? cell(one, cell_of(*result, one)) : cell(column(""), one.heading));
    out << start << join(cells, separator) << end << '\n';
  }
};

}  // namespace

void export_results(const ResultSource& results, const std::string& format, std::ostream& out) {
  if (format == "json") return export_json(results, out);
  const std::vector<Column> columns = choose_columns(results, format == "csv");
  const std::map<std::string, LineFormat> formats = {
      {"csv", {"", ",", "", [](const Column&, const Json& value) { return csv_cell(value); }}},
      {"md",
       {"| ", " | ", " |",
        [](const Column& one, const Json& value) { return markdown_cell(one.show(value)); }}},
      {"latex", {"", " & ", " \\\\", [](const Column& one, const Json& value) {
                   return latex_cell(one.show(value));
                 }}}};
  const LineFormat& line = formats.at(format);

  if (format == "latex") out << "\\begin{tabular}{" << std::string(columns.size(), 'l') << "}\n\\hline\n";
  line.write(columns, nullptr, out);
  if (format == "latex") out << "\\hline\n";
  if (format == "md") out << "|" << join(Strings(columns.size(), "---"), "|") << "|\n";
  results([&](const Json& result) { line.write(columns, &result, out); });
  if (format == "latex") out << "\\hline\n\\end{tabular}\n";
}

}  // namespace trawl::output
