#include "orchestrator/output/formats.h"

#include <fmt/format.h>

#include "common/text/units.h"
#include "orchestrator/output/table.h"

namespace trawl::output {
namespace {

using analysis::Field;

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

std::string latex_text(const std::string& text) {
  static const std::map<char, const char*> commands = {
      {'\\', "textbackslash"}, {'~', "textasciitilde"}, {'^', "textasciicircum"}, {'<', "textless"},
      {'>', "textgreater"},    {'|', "textbar"},        {'`', "textasciigrave"}};
  // At the start of a row, these would be read as part of the \\ before them.
  std::string escaped = text.starts_with('[') || text.starts_with('*') ? "{}" : "";
  for (char letter : text) {
    if (const auto command = commands.find(letter); command != commands.end()) {
      escaped += fmt::format("\\{}{{}}", command->second);
      continue;
    }
    if (contains("&%$#_{}", {&letter, 1})) escaped += '\\';
    // Two hyphens would become a dash.
    if (letter == '-' && escaped.ends_with('-')) escaped += "{}";
    escaped += letter;
  }
  return escaped;
}

Json words_joined(const Field& field, const Json& value) {
  return field.kind == Field::Kind::kWords && value.is_array() ? Json(join(value, " ")) : value;
}

template <typename Cell>
std::string joined_cells(const std::vector<Field>& columns, std::string_view separator, const Cell& cell) {
  Strings cells;
  std::ranges::transform(columns, std::back_inserter(cells), cell);
  return join(cells, separator);
}

void write_json_array(const analysis::RowSource& rows, const std::function<std::string(const Json&)>& text_of,
                      std::ostream& out) {
  const char* separator = "\n";
  out << '[';
  rows([&](const Json& row) { out << std::exchange(separator, ",\n") << text_of(row); });
  out << "\n]\n";
}

void write_csv(const analysis::RowSource& rows, const std::vector<Field>& columns, std::ostream& out) {
  out << joined_cells(columns, ",", [](const Field& field) { return csv_cell(field.name); }) << '\n';
  rows([&](const Json& row) {
    const std::string line = joined_cells(
        columns, ",", [&](const Field& field) { return csv_cell(words_joined(field, field.of(row))); });
    // Readers pass over an empty line.
    out << (line.empty() ? "\"\"" : line) << '\n';
  });
}

// Markdown or LaTeX.
struct Markup {
  const char* start;
  const char* separator;
  const char* end;
  std::string (*escape)(const std::string&);

  // With no row, the headings.
  std::string line(const std::vector<Field>& columns, const Json* row = nullptr) const {
    const auto cell = [&](const Field& field) {
      return escape(row == nullptr ? one_line(field.name) : field_cell(field, *row));
    };
    return start + joined_cells(columns, separator, cell) + end;
  }
};

}  // namespace

std::string markdown_text(const std::string& text) {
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

std::vector<Field> columns_by_position(const Strings& headings) {
  std::vector<Field> columns;
  for (const auto& heading : headings) {
    const bool is_figure = heading.starts_with('>');
    columns.push_back({heading.substr(is_figure ? 1 : 0), Json::json_pointer() / columns.size(),
                       is_figure ? Field::Kind::kFigure : Field::Kind::kPlain});
  }
  return columns;
}

std::string field_cell(const Field& field, const Json& row) {
  const Json& value = field.of(row);
  if (value.is_null() && field.excuse && row.contains(*field.excuse)) return text_cell(row.at(*field.excuse));
  if (!value.is_number()) return text_cell(words_joined(field, value));
  if (field.kind == Field::Kind::kBytes) return format_bytes(value);
  if (field.kind == Field::Kind::kRatio && value >= 0.1) return fmt::format("{:.2f}", value.get<double>());
  return field.is_measured() ? format_figure(value) : text_cell(value);
}

void write_table(const analysis::RowSource& rows, const std::vector<Field>& columns,
                 const std::string& format, std::ostream& out) {
  if (format == "csv") return write_csv(rows, columns, out);
  if (format == "json") {
    const auto object_text = [&](const Json& row) {
      const auto member = [&](const Field& field) {
        return dump(Json(field.name)) + ":" + dump(field.of(row));
      };
      return "{" + joined_cells(columns, ",", member) + "}";
    };
    return write_json_array(rows, object_text, out);
  }
  const bool is_latex = format == "latex";
  const Markup markup =
      is_latex ? Markup{"", " & ", " \\\\\n", latex_text} : Markup{"| ", " | ", " |\n", markdown_text};
  if (is_latex) {
    out << "\\begin{tabular}{"
        << joined_cells(columns, "", [](const Field& field) { return field.is_measured() ? "r" : "l"; })
        << "}\n\\hline\n"
        << markup.line(columns) << "\\hline\n";
  } else {
    out << markup.line(columns) << "|"
        << joined_cells(columns, "|", [](const Field& field) { return field.is_measured() ? "--:" : "---"; })
        << "|\n";
  }
  rows([&](const Json& row) { out << markup.line(columns, &row); });
  if (is_latex) out << "\\hline\n\\end{tabular}\n";
}

void write_json_rows(const analysis::RowSource& rows, std::ostream& out) {
  write_json_array(
      rows, [](const Json& row) { return dump(row); }, out);
}

}  // namespace trawl::output
