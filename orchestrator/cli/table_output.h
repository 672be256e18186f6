// What the commands that write a table share: its format, where it goes, and which rows and columns it has.
#pragma once

#include <ostream>

#include "orchestrator/analysis/tables/selection.h"
#include "orchestrator/cli/command.h"

namespace trawl::cli {

inline const Option kTableFileOption = {"output,o", "FILE", "write there instead of to standard output"};
inline const Option kJsonFormatOption = {"json", nullptr, "the same as --format json"};
inline const Option kColumnsOption = {"columns", "NAMES",
                                      "only these, in this order: gpu,batch_size,samples_per_s"};
inline const Option kWhereOption = {
    "where", "CONDITION", "only rows that meet it: gpu=a100,h100 or 'batch_size>=128'; may be repeated"};
inline const Option kSortOption = {"sort", "NAMES",
                                   "in this order, with - for highest first: gpu,-samples_per_s"};

// --format, else --json, else what the name of --output implies, else `usual`. Throws BadInput.
std::string table_format(const Arguments& arguments, const std::string& usual);
// To --output, or to standard output.
void write_output(const Arguments& arguments, const std::function<void(std::ostream&)>& write);

// If one of the conditions is met by no row, standard error says so.
void tell_of_unmet(const analysis::RowSource& rows, const analysis::Conditions& conditions);

// As --where and --sort say.
analysis::RowSource chosen_rows(const Arguments& arguments, const analysis::RowSource& rows,
                                const analysis::Fields& fields);
// Writes flat rows as --columns, --where and --sort say. The columns named in `leading` come first.
void write_flat_table(const Arguments& arguments, const analysis::RowSource& rows, const Strings& leading,
                      const std::string& format);

}  // namespace trawl::cli
