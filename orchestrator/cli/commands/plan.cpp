#include <unordered_set>

#include "common/os/output_file.h"
#include "common/os/processes.h"
#include "common/text/units.h"
#include "orchestrator/cli/printing.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/cli/sweep_file.h"
#include "orchestrator/control/builtin_worker.h"
#include "orchestrator/output/job_script_text.h"
#include "orchestrator/output/table.h"
#include "orchestrator/plan/expand.h"
#include "orchestrator/plan/pack.h"
#include "orchestrator/scheduler/job_script.h"
#include "orchestrator/spec/site/allocation.h"

namespace trawl::cli {
namespace {

// From the start of a program to its first step.
constexpr double kUsualStartUp = 30;

std::vector<store::JobPlanned> first_jobs(const plan::Context& context) {
  store::Snapshot snapshot{.stages = {{}}};
  plan::for_each_trial(context, {}, [&](const store::TrialPlanned& trial) {
    snapshot.unassigned.push_back({trial.trial, trial.gpu, trial.resources, trial.timeout});
  });
  std::vector<store::JobPlanned> jobs;
  for (store::Records records; !(records = plan::assign_trials(context, snapshot)).empty();) {
    std::unordered_set<std::string_view> placed;
    for (const Json& record : records) {
      if (record["type"] == store::JobPlanned::kType) {
        snapshot.jobs.push_back({.plan = jobs.emplace_back(record), .work_items = 1});
        snapshot.last_job = jobs.back().number;
      }
      if (!record.contains("trials")) continue;
      for (const Json& id : record["trials"]) placed.insert(id.get_ref<const std::string&>());
    }
    std::erase_if(snapshot.unassigned,
                  [&](const store::OpenTrial& trial) { return placed.contains(trial.id); });
  }
  return jobs;
}

Strings write_scripts(spec::Sweep sweep, const store::Store& store, const fs::path& folder) {
  sweep.id = "plan";
  fs::create_directories(folder);
  Strings written;
  for (std::size_t position = 0; position < sweep.clusters.size(); ++position) {
    const spec::Site& site = sweep.clusters[position].site;
    for (const auto& job : first_jobs({sweep, position})) {
      written.push_back(folder / fmt::format("{}-{}-{}.sh", site.name, job.number, job.gpu));
      const JobFolder job_folder = store.sweep(sweep.id).job(site.name, job.job);
      const std::string command_line =
          scheduler::runner_command_line(this_program().parent_path() / "trawl-runner", job_folder);
      write_output_file(written.back(), [&](std::ostream& out) {
        out << scheduler::render_job_script(sweep, sweep.clusters[position], job, job_folder, command_line);
      });
    }
  }
  return written;
}

Json plan_json(const CheckedSweep& checked, const Strings& scripts) {
  const spec::Sweep& sweep = checked.sweep;
  Json plan = {{"name", sweep.name}, {"warnings", checked.warnings}, {"scripts", scripts}};
  plan["needs_worker"] = std::ranges::any_of(sweep.clusters, [](const spec::Cluster& cluster) {
    return cluster.workload.is_builtin() && !cluster.site.is_remote() && cluster.site.worker.empty();
  });
  for (const auto& cluster : sweep.clusters) plan["clusters"].push_back(cluster.site.name);
  plan["job_script"] = output::job_script_json(sweep);
  for (std::size_t i = 0; i < sweep.stages.size(); ++i) {
    const plan::StageEstimate& estimate = checked.estimates[i];
    plan["stages"].push_back({{"name", sweep.stages[i].name},
                              {"mode", sweep.stages[i].mode},
                              {"trials", estimate.trials},
                              {"runs", estimate.runs},
                              {"jobs", estimate.jobs},
                              {"seconds", estimate.seconds},
                              {"gpu_hours", estimate.gpu_seconds / kHour}});
  }
  return plan;
}

std::string describe_axes(const spec::Stage& stage) {
  Strings parts;
  for (const auto& axis : stage.space.axes)
    parts.push_back(fmt::format("{} ({})", join(axis.names, "+"), axis.rows.size()));
  if (stage.confirms) return "the start and the winner, afresh";
  if (stage.ladder) return counted(parts.size(), "setting") + ", one at a time";
  std::string text = join(parts, " × ");
  if (stage.draws)
    text += stage.adaptive ? fmt::format(", up to {} adaptively", *stage.draws)
                           : fmt::format(", {} at random", *stage.draws);
  if (!stage.space.exclusions.empty()) text += ", less exclusions";
  return stage.repeats == 1 ? text
                            : fmt::format("{}{}{} repeats", text, text.empty() ? "" : ", ", stage.repeats);
}

void print_plan(const CheckedSweep& checked, const Strings& scripts) {
  const spec::Sweep& sweep = checked.sweep;
  fmt::print("Sweep {}\n", output::one_line(sweep.name));
  for (const auto& cluster : sweep.clusters) {
    const spec::Site& site = cluster.site;
    fmt::print("  on {} ({}; GPUs: {}), from {}\n", site.name, site.scheduler,
               site.gpus.empty() ? "none" : join(site.gpu_names()),
               output::one_line(describe_settings(spec::starting_settings(cluster, ""))));
  }
  fmt::print("{}", output::describe_job_script(sweep));
  output::Table table({"stage", "mode", "gpus", "sweeps", ">trials", ">jobs", ">measuring"});
  const plan::StageEstimate total = plan::total_of(checked.estimates);
  for (std::size_t i = 0; i < sweep.stages.size(); ++i) {
    const spec::Stage& stage = sweep.stages[i];
    const plan::StageEstimate& estimate = checked.estimates[i];
    table.add({stage.name, name_of(stage.mode), join(stage.gpus), describe_axes(stage),
               std::to_string(estimate.trials), std::to_string(estimate.jobs),
               format_duration(estimate.seconds)});
  }
  fmt::print(
      "\n{}\nAt most {}, in about {} and {} of measuring ({} GPU-hours). A run stops early once its rate is "
      "steady.\n"
      "If the program takes {} to start, the whole sweep takes {} ({} GPU-hours), plus the queue.\n",
      table.render(), counted(total.trials, "trial"), counted(total.runs, "run"),
      format_duration(total.seconds), format_figure(total.gpu_seconds / kHour),
      format_duration(kUsualStartUp),
      format_duration(total.seconds + kUsualStartUp * static_cast<double>(total.runs)),
      format_figure((total.gpu_seconds + kUsualStartUp * total.gpu_runs) / kHour));
  if (checked.standard_stages) {
    fmt::print(
        "\nThe sweep lists no stages, so it gets the standard protocol. trawl fits that to what the first "
        "trial\n"
        "shows, and skips what cannot apply. To choose the stages yourself, paste this in:\n\n{}",
        *checked.standard_stages);
  }
  for (const auto& script : scripts) fmt::print("Wrote {}\n", script);
}

int run_plan(const Arguments& arguments) {
  const CheckedSweep checked = check_sweep_file(arguments, false);
  control::check_worker_suits_gpus(checked.sweep, chosen_store(arguments));
  const auto folder = arguments.value("scripts");
  const Strings scripts = folder ? write_scripts(checked.sweep, chosen_store(arguments), *folder) : Strings{};
  if (arguments.has("json")) {
    print_json(plan_json(checked, scripts));
  } else {
    print_plan(checked, scripts);
  }
  return kSuccess;
}

}  // namespace

CommandSpec plan_command() {
  return {"plan",
          "SWEEP.yaml",
          "check a sweep and show its trials, jobs and cost",
          "Checks a sweep and its sites, and shows what would run. It submits and stores nothing.\n"
          "Counts are upper bounds, because later stages depend on earlier results.",
          {kClusterOption,
           kSetOption,
           {"scripts", "DIR", "write the first stage's job scripts there, to read"},
           kJsonOption},
          run_plan,
          true,
          true};
}

}  // namespace trawl::cli
