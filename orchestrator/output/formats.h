// Tables as CSV, Markdown, JSON and LaTeX. Whatever users wrote stays text in each.
#pragma once

#include <ostream>

#include "orchestrator/analysis/tables/fields.h"

namespace trawl::output {

inline const Strings kTableFormats = {"csv", "md", "json", "latex"};

// Holds one row at a time. CSV and JSON get exact values, and the others rounded ones.
void write_table(const analysis::RowSource& rows, const std::vector<analysis::Field>& columns,
                 const std::string& format, std::ostream& out);
// A JSON array of whole rows, one to a line.
void write_json_rows(const analysis::RowSource& rows, std::ostream& out);

// For rows that are arrays. As in Table, a heading that starts with '>' is for figures.
std::vector<analysis::Field> columns_by_position(const Strings& headings);

std::string markdown_text(const std::string& text);
// A field's value as people read it.
std::string field_cell(const analysis::Field& field, const Json& row);

}  // namespace trawl::output
