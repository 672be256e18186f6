#include <fmt/format.h>

#include "common/error.h"
#include "orchestrator/analysis/results/configurations.h"
#include "orchestrator/analysis/results/past_waits.h"
#include "orchestrator/analysis/results/scaling.h"
#include "orchestrator/analysis/tables/pivot.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/table_output.h"
#include "orchestrator/output/formats.h"

namespace trawl::cli {
namespace {

// What the options ask of the table of trials, with every name checked before anything is written.
struct ExportChoices {
  ExportChoices(const Arguments& arguments, const analysis::Fields& fields)
      : columns(fields.find_all(arguments.all("columns"), "--columns")),
        pivot(fields.find_all(arguments.all("pivot"), "--pivot")),
        where(analysis::read_conditions(arguments.all("where"), fields, "--where")),
        baseline(analysis::read_conditions(
            arguments.has("baseline") ? arguments.all("baseline") : Strings{"baseline=true"}, fields,
            "--baseline")),
        order(analysis::read_sort_keys(arguments.all("sort"), fields)) {}

  bool names_speedup() const {
    const auto is_it = [](const analysis::Field& field) { return field.name == analysis::kSpeedup; };
    return std::ranges::any_of(columns, is_it) ||
           std::ranges::any_of(order, is_it, &analysis::SortKey::field) ||
           std::ranges::any_of(where, is_it, &analysis::Condition::field);
  }

  std::vector<analysis::Field> columns;
  std::vector<analysis::Field> pivot;
  analysis::Conditions where;
  analysis::Conditions baseline;
  std::vector<analysis::SortKey> order;
};

// A pivot has speed-ups if the sweep has a baseline; another table only if they are asked for.
std::optional<analysis::SpeedupBase> find_speedup_base(const Arguments& arguments,
                                                       const ExportChoices& choices,
                                                       const analysis::TrialSource& trials) {
  const bool is_needed = arguments.has("baseline") || choices.names_speedup();
  if (!is_needed && choices.pivot.empty()) return std::nullopt;
  analysis::SpeedupBase base(trials, choices.baseline);
  if (!base.empty()) return base;
  if (!is_needed) return std::nullopt;
  if (!arguments.has("baseline")) {
    throw BadInput(
        "trawl: the sweep has no result of a baseline stage; say what speed-ups are over, as in --baseline "
        "gpu=cpu");
  }
  for (const analysis::Condition& condition : choices.baseline) {
    if (const auto message = condition.explain_if_unmet(analysis::rows_of(trials)))
      throw BadInput("trawl: --baseline: " + *message);
  }
  throw BadInput("trawl: no trial that meets --baseline has a result");
}

void export_trials(const Arguments& arguments, const spec::Sweep& sweep, const analysis::TrialSource& trials,
                   const std::string& format) {
  const auto fields = analysis::Fields::of_trials(trials);
  const ExportChoices choices(arguments, fields);
  const auto base = find_speedup_base(arguments, choices, trials);
  const auto row_of = [&](const store::Trial& trial) {
    Json row = trial;
    if (base) write_field(row, analysis::kSpeedup, base->speedup_of(trial));
    return row;
  };
  analysis::RowSource rows = [&](const analysis::RowVisitor& visit) {
    trials([&](const store::Trial& trial) { visit(row_of(trial)); });
  };
  tell_of_unmet(rows, choices.where);
  rows = analysis::filtered(rows, choices.where);

  std::vector<analysis::Field> columns = choices.columns;
  if (columns.empty()) {
    columns = !choices.pivot.empty() ? fields.find_all({kRateMetric}, "")
              : format == "csv"      ? fields.for_programs()
                                     : fields.for_people();
    if (base) {
      columns.insert(std::ranges::find(columns, kRateMetric, &analysis::Field::name) + 1,
                     fields.find(analysis::kSpeedup, ""));
    }
  }
  if (!choices.pivot.empty()) {
    const analysis::TrialSource chosen = [&](const store::TrialVisitor& visit) {
      trials([&](const store::Trial& trial) {
        if (analysis::meets(row_of(trial), choices.where)) visit(trial);
      });
    };
    analysis::Pivot pivot =
        analysis::make_pivot(analysis::configurations_of(chosen, sweep), row_of, choices.pivot, columns);
    rows = analysis::rows_of(std::move(pivot.rows));
    columns = pivot.columns;
  }
  rows = analysis::sorted(rows, choices.order);
  write_output(arguments, [&](std::ostream& out) {
    if (format == "json" && choices.columns.empty() && choices.pivot.empty()) {
      output::write_json_rows(rows, out);
    } else {
      output::write_table(rows, columns, format, out);
    }
  });
}

std::string table_to_export(const Arguments& arguments) {
  const Strings tables = {"trials", "ranks", "collectives", "scaling"};
  std::string table = arguments.value("table").value_or(tables[0]);
  if (!is_one_of(table, tables))
    throw BadInput(fmt::format("trawl: unknown table '{}'; {}", table, suggest(table, tables)));
  if (table != tables[0] && (arguments.has("pivot") || arguments.has("baseline")))
    throw BadInput(
        fmt::format("trawl: --pivot and --baseline are for the table of trials, not of {}", table));
  return table;
}

void export_other_table(const Arguments& arguments, const StoredSweep& sweep, const std::string& table,
                        const std::string& format) {
  if (table != "scaling") {
    const auto rows = [&](const analysis::RowVisitor& visit) {
      store::each_detail(sweep.database, table, sweep.spec.id, visit);
    };
    return write_flat_table(arguments, rows, store::detail_columns(sweep.database, table), format);
  }
  const auto waits = analysis::known_waits(sweep.database, sweep.folder.store());
  write_flat_table(arguments, analysis::rows_of(analysis::scaling(sweep.database, sweep.spec, waits)),
                   {"series", "cluster", "gpu", "stage", "mode", "kind", "nodes", "ranks", "samples_per_s",
                    "ci95", "speedup", "efficiency", "wait_s", "total_s", "gpu_hours", "pays", "trial_id"},
                   format);
}

int run_export(const Arguments& arguments) {
  const std::string table = table_to_export(arguments);
  const std::string format = table_format(arguments, "csv");
  const StoredSweep sweep = open_sweep(arguments, arguments.first());
  const analysis::TrialSource trials = analysis::trials_of(sweep.database, sweep.spec);
  const bool names_fields =
      std::ranges::any_of(Strings{"columns", "where", "sort", "pivot", "baseline"},
                          [&](const std::string& option) { return arguments.has(option); });
  if (table != "trials") {
    export_other_table(arguments, sweep, table, format);
  } else if (format == "json" && !names_fields) {
    // Finding the fields would take a pass of its own.
    write_output(arguments,
                 [&](std::ostream& out) { output::write_json_rows(analysis::rows_of(trials), out); });
  } else {
    export_trials(arguments, sweep.spec, trials, format);
  }
  return kSuccess;
}

}  // namespace

CommandSpec export_command() {
  return {
      "export",
      "[SWEEP]",
      "write the comparison table, a row for each trial",
      "Writes every trial with its settings, state, rate, 95% interval and queue wait. A name is that of a\n"
      "column, parameter, variable, resource, measurement or fact of provenance. Modes are never ranked\n"
      "against each other.",
      {{"format", "FORMAT", "csv, md, json or latex; by default from the file's name, else csv"},
       kTableFileOption,
       {"table", "NAME", "trials (the default), ranks, collectives or scaling"},
       kColumnsOption,
       kWhereOption,
       kSortOption,
       {"pivot", "NAMES",
        "the fastest configuration for each combination; the last goes across: gpu,cluster"},
       {"baseline", "CONDITION", "what speed-ups are over, such as gpu=cpu; by default the baseline stage"},
       kJsonFormatOption},
      run_export};
}

}  // namespace trawl::cli
