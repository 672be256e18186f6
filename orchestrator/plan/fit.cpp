#include "orchestrator/plan/fit.h"

#include <cmath>

#include "orchestrator/spec/sweep/own_program.h"

namespace trawl::plan {
namespace {

// A trial that failed may have done so before it came to read its parameters.
std::optional<Precedent> first_look(const std::vector<store::OpenedStage>& earlier) {
  const Precedents precedents = precedents_of(earlier);
  auto found = std::ranges::find(precedents, TrialState::kDone, &Precedent::state);
  if (found == precedents.end())
    found = std::ranges::find_if(precedents, [](const auto& one) { return one.facts.read_params == true; });
  return found == precedents.end() ? std::nullopt : std::optional(*found);
}

bool may_read_params(const ProgramFacts& facts) {
  return facts.read_params.value_or(!facts.is_measured_by_reporter());
}

bool reporter_can_set(const spec::Workload& workload, const ProgramFacts& facts, const std::string& name) {
  return spec::is_attached_to(workload) && facts.is_measured_by_reporter() && is_one_of(name, kLoaderKnobs) &&
         !facts.why_unsupported(name);
}

Json defaults_in_use(const spec::Cluster& cluster, const Precedent& look) {
  Json defaults = Json::object();
  if (!may_read_params(look.facts)) return defaults;
  for (const auto& [name, value] : cluster.default_params.items()) {
    // It may read the file for other parameters, and keep a value of its own for this one.
    const bool keeps_own =
        look.facts.is_measured_by_reporter() && (reporter_can_set(cluster.workload, look.facts, name)
                                                     ? look.used.contains(name) && look.used.at(name) != value
                                                     : name != kBatchSize);
    if (!keeps_own) defaults[name] = value;
  }
  return defaults;
}

void sweep_sizes_for_scales(spec::Stage& stage, double batch_size) {
  for (Axis& axis : stage.space.axes) {
    if (axis.names != Strings{kBatchScale} || stage.searches()) continue;
    axis.names = {kBatchSize};
    for (Json& row : axis.rows) {
      if (row[0].is_number())
        row[0] = std::max<std::int64_t>(1, std::llround(batch_size * row[0].get<double>()));
    }
  }
}

std::optional<std::string> why_it_cannot_be_set(const spec::Cluster& cluster, const spec::Stage& stage,
                                                const ProgramFacts& facts, const std::string& name) {
  if (!is_parameter(name) || spec::asks_for_parameter(cluster, stage, name) ||
      reporter_can_set(cluster.workload, facts, name))
    return std::nullopt;
  const auto unsupported = facts.why_unsupported(name);
  if (may_read_params(facts) && (!unsupported || name == kBatchSize)) return std::nullopt;
  const std::string shown = name == kBatchScale ? kBatchSize : name;
  return fmt::format("{0}. If it has an option for {1}, put {{{{{1}}}}} in the command",
                     unsupported.value_or("the program takes no " + shown + " from trawl"), shown);
}

std::optional<std::string> why_it_cannot_apply(const spec::Cluster& cluster, const spec::Stage& stage,
                                               const ProgramFacts& facts) {
  std::optional<std::string> reason = facts.why_unsupported(name_of(stage.mode));
  if (stage.names_slow_lines() && !facts.is_measured_by_reporter())
    return "only a program that trawl's Python reporter measures can have its lines named";
  // A ladder leaves out the rungs that cannot apply.
  if (reason || stage.ladder) return reason;

  for (const auto& name : stage.space.names()) {
    reason = why_it_cannot_be_set(cluster, stage, facts, name);
    if (!reason) break;
  }
  return reason;
}

// The baseline that crashed on that GPU type, and then worked on another.
const store::StageDecided* baseline_that_crashed_on(const std::vector<store::OpenedStage>& earlier,
                                                    const std::string& gpu) {
  for (const store::OpenedStage& stage : earlier) {
    if (stage.decision && !stage.decision->winners.empty() && is_one_of(gpu, stage.decision->crashed_on))
      return &*stage.decision;
  }
  return nullptr;
}

std::optional<std::string> why_not_to_share(const Context& context,
                                            const std::vector<store::OpenedStage>& earlier) {
  for (std::size_t i = earlier.size(); i-- > 0;) {
    const auto& decision = earlier[i].decision;
    if (!context.sweep.stages[i].hands_on() || !decision || decision->winners.empty()) continue;
    const store::Winner& winner = decision->winners[0];
    if (winner.resources.ranks() > 1) return "a run has several ranks";
    if (winner.leaves_room) return std::nullopt;
    break;
  }
  return "one run already fills the GPU or its CPUs, or their use is unknown";
}

}  // namespace

Precedents precedents_of(const std::vector<store::OpenedStage>& stages) {
  Precedents precedents;
  for (const store::OpenedStage& stage : stages) {
    if (!stage.decision) continue;
    for (const Precedent& precedent : stage.decision->precedents) add_precedent(precedents, precedent);
  }
  return precedents;
}

FittedStage fit_stage(const Context& context, const std::vector<store::OpenedStage>& earlier) {
  const spec::Cluster& cluster = context.cluster();
  FittedStage fitted{context.sweep.stages[earlier.size()]};
  if (!cluster.fits_protocol) return fitted;
  spec::Stage& stage = fitted.stage;
  // Sizes that the user has added with --set take the place of the scales.
  if (is_one_of(kBatchSize, stage.space.names()) && !stage.searches())
    std::erase_if(stage.space.axes, [](const Axis& axis) { return axis.names == Strings{kBatchScale}; });
  const auto look = first_look(earlier);
  if (!look) return fitted;
  fitted.defaults = defaults_in_use(cluster, *look);
  if (fitted.defaults.contains(kBatchSize)) sweep_sizes_for_scales(stage, fitted.defaults[kBatchSize]);
  if (!stage.baseline) fitted.skip_reason = why_it_cannot_apply(cluster, stage, look->facts);
  if (stage.looks_at_sharing()) fitted.skip_reason = why_not_to_share(context, earlier);
  for (std::string& gpu : stage.gpus) {
    if (const auto* baseline = baseline_that_crashed_on(earlier, gpu)) gpu = baseline->winners[0].gpu;
    const auto& first = earlier[0].decision;
    if (stage.informs_only && first && is_one_of(gpu, first->late)) gpu = first->winners.at(0).gpu;
  }
  return fitted;
}

std::optional<NotRun> known_failure(const Context& context, const std::vector<store::OpenedStage>& earlier,
                                    const Precedents& precedents, const store::TrialPlanned& trial) {
  if (precedents.empty()) return std::nullopt;
  if (baseline_that_crashed_on(earlier, trial.gpu) != nullptr)
    return NotRun{TrialState::kSkipped, "it was not run, since the baseline failed on " + trial.gpu};
  // The runner has yet to choose its values.
  if (trial.blank != 0) return std::nullopt;
  const spec::Stage& stage = context.sweep.stages[trial.stage];
  const TrialSetup setup{trial, stage.mode};
  return reason_not_to_run(precedents, setup,
                           reporter_knobs(context.cluster().workload.reporter, setup,
                                          spec::placeholders_of(context.cluster(), stage), precedents));
}

}  // namespace trawl::plan
