#include "worker/runner/ranks/rank_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "common/error.h"
#include "common/records/runner_records.h"
#include "common/trial/flags.h"
#include "worker/runner/ranks/mpi_profile.h"

namespace trawl::runner {
namespace {

// A straggler works longer than the others' median by this share of a step, over at least so many steps.
constexpr double kStragglersExcess = 0.15;
constexpr std::int64_t kStepsToTellAStraggler = 5;

struct RankRow {
  int rank = 0;
  std::optional<std::string> node;
  std::optional<std::string> gpu_uuid;
  std::int64_t steps = 0;
  std::optional<double> samples_per_s;
  // These six are for one step.
  std::optional<double> step_s;
  std::optional<double> compute_s;
  std::optional<double> waiting_s;
  std::optional<double> data_wait_s;
  std::optional<double> communication_s;
  std::optional<double> exposed_s;
  bool straggler = false;
  std::optional<std::string> cpus;
  std::optional<double> cpu_cores;
  std::optional<double> ram_peak;
  std::optional<double> gpu_utilization;
  std::optional<double> gpu_memory_used;
  std::optional<double> mpi_s;
  std::optional<double> mpi_elapsed_s;
  // The part of a step that cannot have been spent waiting for other ranks.
  std::optional<double> own_s;

  TRAWL_JSON(RankRow, rank, node, gpu_uuid, steps, samples_per_s, step_s, compute_s, waiting_s, data_wait_s,
             communication_s, exposed_s, straggler, cpus, cpu_cores, ram_peak, gpu_utilization,
             gpu_memory_used, mpi_s, mpi_elapsed_s)
};

void add_pace(RankRow& row, const StepLog& log, const std::optional<Communication>& communication) {
  if (communication && communication->steps > 0) {
    if (communication->seconds) row.communication_s = *communication->seconds / *communication->steps;
    if (communication->exposed_s) row.exposed_s = *communication->exposed_s / *communication->steps;
  }
  const auto estimate = log.estimate();
  if (!estimate) return;
  const Span& measured = estimate->measured;
  const double steps = static_cast<double>(measured.steps) * log.steps_per_cycle();
  const double step = measured.seconds / steps;
  row.samples_per_s = estimate->rate();
  row.step_s = step;
  Measurements phases = measured.phases;
  for (auto& [name, seconds] : phases) seconds /= steps;
  row.data_wait_s = figure_in(phases, "data_wait");
  row.waiting_s = figure_in(phases, "communication");
  if (!row.waiting_s && row.exposed_s) row.waiting_s = std::min(step, *row.exposed_s);
  if (row.waiting_s) row.compute_s = std::max(0.0, step - *row.waiting_s - row.data_wait_s.value_or(0));
  // Where waiting is not told apart, it is in the backward pass, which reduces the gradients.
  if (measured.steps >= kStepsToTellAStraggler)
    row.own_s = step - row.waiting_s.value_or(figure_in(phases, "backward").value_or(0));
}

void add_own_usage(RankRow& row, const Usage& usage) {
  if (!usage.cpus.empty()) row.cpus = fmt::format("{}", fmt::join(usage.cpus, ","));
  row.cpu_cores = figure_in(usage.figures, "cpu_cores");
  row.ram_peak = figure_in(usage.figures, "ram_peak");
  row.gpu_utilization = figure_in(usage.figures, "gpu_utilization");
  row.gpu_memory_used = figure_in(usage.figures, "gpu_memory_used");
}

void find_stragglers(std::vector<RankRow>& rows, TrialEnded& result) {
  std::vector<double> times;
  for (const RankRow& row : rows) {
    if (row.own_s) times.push_back(*row.own_s);
  }
  const auto step = figure_in(result.measurements, "step_s");
  if (times.size() < 2 || !step || *step <= 0) return;
  std::ranges::sort(times);
  const double usual = times[(times.size() - 1) / 2];
  for (RankRow& row : rows) row.straggler = row.own_s > usual + kStragglersExcess * *step;
  result.measurements["slowest_rank"] = std::ranges::max(rows, {}, &RankRow::own_s).rank;
  result.measurements["slowest_rank_excess"] = (times.back() - usual) / *step;
  if (std::ranges::any_of(rows, &RankRow::straggler)) result.flags.emplace_back(trial_flag::kStraggler);
}

// `driver_saw_all` if each node's driver was asked.
void check_cards(std::vector<RankRow>& rows, const std::vector<Usage>& usages, int gpus, bool driver_saw_all,
                 TrialEnded& result) {
  using Card = std::pair<std::optional<std::string>, std::string>;
  std::set<Card> main_cards, touched;
  bool is_shared = false;
  for (RankRow& row : rows) {
    // A rank often opens the first card as well, and keeps little there.
    const CardInUse* fullest = nullptr;
    for (const Usage& usage : usages) {
      for (const CardInUse& card : usage.cards) {
        if (card.rank != row.rank) continue;
        touched.insert({row.node, card.uuid});
        if (fullest == nullptr || card.memory > fullest->memory) fullest = &card;
      }
    }
    if (!row.gpu_uuid && fullest != nullptr) row.gpu_uuid = fullest->uuid;
    if (row.gpu_uuid && !main_cards.insert({row.node, *row.gpu_uuid}).second) is_shared = true;
  }
  if (is_shared) result.flags.emplace_back(trial_flag::kSharedGpu);
  const bool is_one_each = std::ssize(rows) >= gpus && std::ranges::all_of(rows, [](const RankRow& row) {
                             return row.gpu_uuid.has_value();
                           });
  if (!is_one_each && (touched.empty() || !driver_saw_all)) return;
  if (!is_one_each) main_cards.merge(touched);
  result.measurements["gpus_used"] = static_cast<double>(main_cards.size());
  if (std::ssize(main_cards) < gpus) result.flags.emplace_back(trial_flag::kIdleGpu);
}

void add_collectives(TrialEnded& result, int rank, const Communication& profile) {
  for (const Collective& collective : profile.collectives) {
    Json row = collective;
    for (const char* count : {"calls", "bytes"})
      row[count] = std::llround(std::min(row[count].get<double>(), 0x1p62));
    row.update({{"rank", rank}, {"source", profile.source}});
    write_field(row, "steps", profile.steps);
    result.collectives.push_back(std::move(row));
  }
}

void add_mpi_profiles(std::vector<RankRow>& rows, const TrialSetting& setting, TrialEnded& result) {
  try {
    const std::vector<Communication> profiles =
        read_mpi_profiles(setting.trial_folder, setting.trial.resources.ranks());
    for (int rank = 0; rank < std::ssize(profiles); ++rank) {
      add_collectives(result, rank, profiles[rank]);
      const auto row = std::ranges::find(rows, rank, &RankRow::rank);
      if (row == rows.end()) continue;
      row->mpi_s = profiles[rank].seconds;
      row->mpi_elapsed_s = profiles[rank].elapsed_s;
    }
  } catch (const Failure& failure) {
    result.flags.emplace_back(trial_flag::kBadMpiProfile);
    if (!result.cause) result.cause = fmt::format("it has no MPI profile: {}", failure.what());
    std::string line = fmt::format("trawl: no MPI profile: {}\n", failure.what());
    setting.log.write(line);
  }
}

void add_mean(TrialEnded& result, const char* name, const std::vector<RankRow>& rows,
              std::optional<double> RankRow::*figure) {
  double sum = 0, count = 0;
  for (const RankRow& row : rows) {
    sum += (row.*figure).value_or(0);
    count += (row.*figure) ? 1 : 0;
  }
  if (count > 0) result.measurements.emplace(name, sum / count);
}

}  // namespace

void add_rank_report(TrialEnded& result, const TrialSetting& setting, const TrialProcesses& processes,
                     const JobEvents& events, const Reported& job, const std::vector<Usage>& usages) {
  const TrialOrder& trial = setting.trial;
  const bool has_agents = setting.work.ranks && setting.program.launcher != launcher::kNone;
  std::vector<RankRow> rows;
  for (const auto& [rank, own] : events.ranks()) {
    RankRow& row = rows.emplace_back(
        RankRow{.rank = rank, .gpu_uuid = own.reader.reported.gpu_uuid, .steps = own.reader.step_events()});
    if (const std::string node = processes.node_of(rank); !node.empty()) row.node = node;
    const auto& communication = own.reader.reported.communication;
    add_pace(row, events.members() == std::vector{rank} ? job.steps : own.log, communication);
    if (row.samples_per_s && events.assumes_ranks()) *row.samples_per_s /= trial.resources.ranks();
    if (const auto usage = std::ranges::find(usages, rank, &Usage::rank); has_agents && usage != usages.end())
      add_own_usage(row, *usage);
    if (communication) add_collectives(result, rank, *communication);
  }
  const bool is_counted = !has_agents && !events.members().empty();
  const int ranks = is_counted ? static_cast<int>(events.members().size()) : trial.resources.ranks();
  result.measurements["ranks"] = ranks;
  if (result.state == TrialState::kDone || result.state == TrialState::kPruned) {
    if (events.assumes_ranks()) result.flags.emplace_back(trial_flag::kRanksAssumed);
    if (ranks < trial.resources.ranks()) result.flags.emplace_back(trial_flag::kFewerRanks);
    // Copies of a program that know nothing of each other would seem to scale perfectly.
    if (ranks > 1 && result.provenance.value("ranks_joined", Json()) == 1 &&
        (setting.work.mode == Mode::kTrain || setting.work.mode == Mode::kSynthetic))
      result.flags.emplace_back(trial_flag::kRanksNotJoined);
    find_stragglers(rows, result);
    if (trial.has_gpu() && setting.work.mode != Mode::kNoop)
      check_cards(rows, usages, trial.resources.gpus(),
                  has_agents ? std::ssize(usages) == ranks : trial.resources.nodes == 1, result);
    add_mean(result, "communication_s", rows, &RankRow::communication_s);
    add_mean(result, "exposed_s", rows, &RankRow::exposed_s);
    if (!setting.work.launch.mpitrace.empty()) add_mpi_profiles(rows, setting, result);
  }
  result.ranks = rows;
}

}  // namespace trawl::runner
