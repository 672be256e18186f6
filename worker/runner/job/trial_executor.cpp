#include "worker/runner/job/trial_executor.h"

#include <fmt/format.h>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/records/code_version.h"
#include "common/records/runner_records.h"
#include "common/text/placeholders.h"
#include "common/trial/flags.h"
#include "worker/runner/job/largest_batch.h"
#include "worker/runner/job/provenance.h"
#include "worker/runner/job/same_code.h"
#include "worker/runner/process/signals.h"
#include "worker/runner/ranks/node_setup.h"
#include "worker/runner/telemetry/contention.h"

namespace trawl::runner {
namespace {

constexpr double kFullBatch = 0.9;

double samples_per_step(const TrialEnded& result) {
  const double rate =
      figure_in(result.measurements, "steady_samples_per_s").value_or(value_of(result.rate).value_or(0));
  return rate * figure_in(result.measurements, "step_s").value_or(0);
}

// With placeholders.
Strings data_paths(const TrialSetting& setting) {
  return setting.work.data.empty() && !setting.data_folders.empty()
             ? Strings{fmt::format("{{{{{}}}}}", kDataPlaceholder)}
             : setting.work.data;
}

// Nothing if this is the job's only node.
std::optional<RankLayout> every_node(const WorkItem& work, const TrialOrder& trial) {
  if (trial.resources.nodes == 1) return std::nullopt;
  return layout_of(work, trial, {.environment = current_environment()});
}

bool reads_staged_copy(const WorkItem& work, const TrialOrder& trial) {
  return work.staging.is_wanted() && trial.params.value(kStorage, Json()) == kLocalStorage;
}

}  // namespace

bool TrialExecutor::may_go_on() const { return !termination_requested() && steady_time() < deadline_; }

void TrialExecutor::print_heading(const std::string& text) {
  std::string line = fmt::format("==> {}\n", text);
  files_.node_log().write(line);
}

std::optional<double> TrialExecutor::stage_data(const WorkItem& work, const TrialOrder& trial) {
  if (data_ || !reads_staged_copy(work, trial)) return std::nullopt;
  const double started = steady_time();
  print_heading("staging the data");
  data_.emplace(work, every_node(work, trial), files_.node_log(), [this] { return may_go_on(); });
  return steady_time() - started;
}

const Json& TrialExecutor::code_in(const WorkItem& work) {
  if (!code_) code_ = work.command.empty() ? Json::object() : describe_code(work.cwd);
  // A node may have no git, and a copy of the code no history.
  return code_->value("git_dirty", Json()).is_null() && work.code.is_object() ? work.code : *code_;
}

std::optional<protection::Policy> TrialExecutor::protection_for(const WorkItem& work,
                                                                const TrialOrder& trial) const {
  const Json options = work.reporter.is_null() ? Json::object() : work.reporter;
  if (work.command.empty() || !options.value("protect", true)) return std::nullopt;
  return protection::Policy{.own_folders = {folder_.trial_folder(trial.id), folder_.notes_folder()},
                            .writable = options.value("writable", Strings{}),
                            .reporter_folder = work.reporter.is_null() ? "" : work.reporter_folder,
                            .project = work.cwd,
                            .snapshot = folder_.code_snapshot(),
                            .code_list = code_list_in(files_.scratch())};
}

TrialSetting TrialExecutor::setting_for(const WorkItem& work, const TrialOrder& trial) {
  TrialSetting setting{.work = work,
                       .trial = trial,
                       .program = programs_.choose(work, trial),
                       .measure = work.measure,
                       .log = files_.node_log(),
                       .trial_folder = folder_.trial_folder(trial.id),
                       .notes_folder = folder_.notes_folder(),
                       .scratch = files_.scratch(),
                       .job_deadline = deadline_,
                       .tick = [this] { files_.tick(); },
                       .protection = protection_for(work, trial)};
  if (!work.staging.sources.empty()) setting.data_folders = {work.staging.sources[0]};
  if (!reads_staged_copy(work, trial) || !data_) return setting;
  if (const auto& error = data_->error()) throw Failure(*error);
  setting.data_folders = data_->folders();
  return setting;
}

void TrialExecutor::set_up_cache(TrialSetting& setting) {
  const CacheState state = setting.work.cache.value();
  const auto room = setting.trial.resources.mem_per_node();
  const auto paths_on = [&](int node) {
    return with_data_folder(data_paths(setting), setting.data_folder(node));
  };
  const auto keep_going = [this] { return may_go_on(); };
  const Strings paths = paths_on(0);
  // Unless it is emptied again, only the first epoch is cold.
  const bool is_cold = state == CacheState::kCold;
  if (const auto nodes = every_node(setting.work, setting.trial)) {
    if (is_cold) setting.evicted = data_paths(setting);
    if (!is_cold && warm_on_nodes_ == paths) return;
    const auto setup = [&](int node) {
      return NodeSetup{.cache = state, .cached = paths_on(node), .room = room};
    };
    run_on_every_node(*nodes, setup, setting.log, keep_going);
    warm_on_nodes_ = is_cold ? Strings{} : paths;
    return;
  }
  PageCache& cache = caches_.try_emplace(paths, paths, keep_going).first->second;
  cache.bring_to(state, room.value_or(spare_memory()));
  if (is_cold) setting.on_new_epoch = [&cache] { cache.evict(); };
}

std::optional<TrialEnded> TrialExecutor::measure_once(const WorkItem& work, const Run& run) {
  TrialSetting setting = setting_for(work, run.order);
  setting.race = run.race;
  setting.checks_learning = run.checks_learning;
  const Strings paths = with_data_folder(data_paths(setting), setting.data_folder());
  if (work.cache) set_up_cache(setting);
  const Json& code = code_in(work);
  if (!snapshot_) snapshot_.emplace(folder_.code_snapshot());
  const CpuContention contention;
  auto result = run_on_same_code(setting, starter_, *snapshot_);
  if (!result) return result;
  if (run.order.resources.ranks() == 1) contention.note(run.order.resources.cpus, result->measurements);

  const std::string& place = paths.empty() ? work.cwd : paths[0];
  if (!file_systems_.contains(place)) file_systems_[place] = file_system_type(place);
  result->provenance.update(code);
  result->provenance["file_system"] = file_systems_[place];
  // The node's facts say what is unknown, and a null here would remove that.
  Json::object_t& facts = result->provenance.get_ref<Json::object_t&>();
  std::erase_if(facts, [](const auto& fact) { return fact.second.is_null(); });
  if (!result->rate || work.mode == Mode::kSynthetic) return result;
  result->cache = cache_state_of(result->measurements, is_local_file_system(place), work.cache);
  if (work.cache && result->cache != work.cache) result->flags.emplace_back(trial_flag::kCacheNotAsAsked);
  return result;
}

std::optional<TrialEnded> TrialExecutor::measure_largest_batch(const WorkItem& work, Run& run) {
  const Run asked = run;
  const auto try_size = [&](std::int64_t size, bool briefly) {
    run.order.params[kBatchSize] = size;
    if (run.order.swept.contains(kBatchSize)) run.order.swept[kBatchSize] = size;
    print_heading(fmt::format("{} batch_size={}", briefly ? "trying" : "measuring", size));
    // With no limit, the search would take all of the machine's memory.
    Run limited = run;
    limited.order.resources.mem =
        asked.order.resources.mem.value_or(spare_memory() / asked.order.resources.ranks_per_node);
    if (!briefly) return measure_once(work, limited);
    TrialSetting setting = setting_for(work, limited.order);
    setting.measure = {.min_time = 0, .max_time = 0};
    return starter_.run(setting);
  };
  LargestBatch search(batch_guess_);
  bool counts_batches = false;
  while (true) {
    const auto trying = search.next_to_try();
    const std::int64_t size = trying.value_or(search.largest());
    auto result = try_size(size, trying.has_value());
    if (!result) return result;
    // A data set gives no batch larger than itself, whatever is asked for.
    const bool is_full =
        samples_per_step(*result) >= kFullBatch * static_cast<double>(size * run.order.resources.ranks());
    const bool fits = result->state == TrialState::kDone && (is_full || !counts_batches || !trying);
    counts_batches = counts_batches || is_full;
    // Past a size that worked, any failure is taken for a limit of the program or its data.
    const bool is_too_large = result->state == TrialState::kOutOfMemory || (trying && search.largest() > 0);
    if (!fits && (!is_too_large || size == 1)) {
      run = asked;
      return result;
    }
    if (fits && !trying) {
      batch_guess_ = size;
      if (!search.has_met_limit()) result->flags.emplace_back(trial_flag::kNoBatchLimit);
      return result;
    }
    search.learn(size, fits);
  }
}

std::optional<TrialEnded> TrialExecutor::measure(const WorkItem& work, Run& run) {
  if (run.skip_reason)
    return TrialEnded{
        {.state = TrialState::kOutOfMemory, .cause = run.skip_reason, .flags = {trial_flag::kNotRun}}};
  try {
    if (run.order.params.value(kBatchSize, Json()) != kLargestBatch) return measure_once(work, run);
    auto result = measure_largest_batch(work, run);
    run.chosen = true;
    return result;
  } catch (const Failure& failure) {
    if (termination_requested()) return std::nullopt;
    return TrialEnded{{.state = TrialState::kFailed, .cause = failure.what()}};
  }
}

}  // namespace trawl::runner
