#include "orchestrator/cli/table_output.h"

#include <fmt/format.h>

#include <iostream>

#include "common/error.h"
#include "common/os/output_file.h"
#include "orchestrator/output/formats.h"
#include "orchestrator/output/table.h"

namespace trawl::cli {

std::string table_format(const Arguments& arguments, const std::string& usual) {
  if (const auto format = arguments.value("format")) {
    if (*format == usual || is_one_of(*format, output::kTableFormats)) return *format;
    throw BadInput(
        fmt::format("trawl: unknown format '{}'; the choices are {}", *format, join(output::kTableFormats)));
  }
  if (arguments.has("json")) return "json";
  const std::map<std::string, std::string> by_extension = {
      {".csv", "csv"}, {".json", "json"}, {".md", "md"}, {".tex", "latex"}};
  const auto implied =
      by_extension.find(lower_case(fs::path(arguments.value("output").value_or("")).extension().string()));
  return implied == by_extension.end() ? usual : implied->second;
}

void write_output(const Arguments& arguments, const std::function<void(std::ostream&)>& write) {
  const std::string path = arguments.value("output").value_or("-");
  if (path == "-") {
    write(std::cout);
    // Whatever standard error says next comes after it.
    std::cout.flush();
    return;
  }
  write_output_file(path, write);
}

void tell_of_unmet(const analysis::RowSource& rows, const analysis::Conditions& conditions) {
  for (const analysis::Condition& condition : conditions) {
    if (const auto message = condition.explain_if_unmet(rows))
      fmt::print(stderr, "trawl: {}\n", output::one_line(*message));
  }
}

analysis::RowSource chosen_rows(const Arguments& arguments, const analysis::RowSource& rows,
                                const analysis::Fields& fields) {
  const auto order = analysis::read_sort_keys(arguments.all("sort"), fields);
  const auto conditions = analysis::read_conditions(arguments.all("where"), fields, "--where");
  tell_of_unmet(rows, conditions);
  return analysis::sorted(analysis::filtered(rows, conditions), order);
}

void write_flat_table(const Arguments& arguments, const analysis::RowSource& rows, const Strings& leading,
                      const std::string& format) {
  const auto fields = analysis::Fields::of_flat_rows(rows, leading);
  const auto columns = arguments.has("columns") ? fields.find_all(arguments.all("columns"), "--columns")
                                                : fields.for_programs();
  const auto chosen = chosen_rows(arguments, rows, fields);
  write_output(arguments, [&](std::ostream& out) { output::write_table(chosen, columns, format, out); });
}

}  // namespace trawl::cli
