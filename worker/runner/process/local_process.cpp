#include "worker/runner/process/local_process.h"

#include <fmt/format.h>

#include <cmath>
#include <csignal>
#include <fstream>

#include "common/os/clock.h"
#include "common/text/units.h"
#include "worker/runner/job/provenance.h"

namespace trawl::runner {
namespace {

constexpr double kCardLookInterval = 1;
// The span before its end in which a process is judged busy or idle.
constexpr double kLastMoments = 3;

// Of a rank, or the name of its file after "events".
std::optional<int> as_rank(std::string_view digits) {
  if (digits.empty() || digits.size() > 5 || digits.find_first_not_of("0123456789") != std::string_view::npos)
    return std::nullopt;
  return std::stoi(std::string(digits));
}

int rank_of_process(pid_t pid) {
  std::ifstream file(fmt::format("/proc/{}/environ", pid));
  Strings entries;
  for (std::string entry; std::getline(file, entry, '\0');) entries.push_back(entry);
  const Environment variables = environment_from(entries);
  for (const char* name : protocol::kRankVariables) {
    if (variables.contains(name)) return as_rank(variables.at(name)).value_or(0);
  }
  return 0;
}

}  // namespace

std::optional<std::string> printed_too_much(std::int64_t bytes) {
  if (bytes <= kLargestLog) return std::nullopt;
  return fmt::format("it printed more than the limit of {}", format_bytes(kLargestLog));
}

LocalProcess::LocalProcess(const Launch& launch, const Environment& environment, ProtocolFiles files,
                           Placement placement, const File& log)
    : launch_(launch), files_(std::move(files)), placement_(std::move(placement)), log_(log) {
  const Command command = prepare_launch(launch, environment, files_, placement_.cpus);
  write_file(files_.events(), "");
  params_watch_.emplace(files_.params());
  if (launch.gpus > 0) gpus_ = gpus_seen_with(command.environment);
  std::vector<Gpu> own;
  for (int i = 0; i < std::ssize(gpus_); ++i) {
    const int ranks = placement_.local_ranks;
    if ((ranks > std::ssize(gpus_) ? i : i * ranks / std::ssize(gpus_)) == placement_.local_rank)
      own.push_back(gpus_[i]);
  }
  own_gpus_ = static_cast<int>(own.size());
  follow_tasks_in(files_.task_list());
  telemetry_.emplace(own);
  children_.emplace_back(command, log, log);
  for (ProtocolFiles copy = files_; ++copy.copy < launch.copies;) {
    copy.scratch = files_.scratch / fmt::format("copy-{}", copy.copy);
    fs::create_directories(copy.scratch);
    write_file(copy.events(copy.copy), "");
    children_.emplace_back(prepare_launch(launch, environment, copy, placement_.cpus), log, log);
  }
}

void LocalProcess::signal_all(int signal) const {
  for (const Child& child : children_) child.signal_group(signal);
}

std::optional<ExitStatus> LocalProcess::wait_for_children(double seconds) {
  const double deadline = steady_time() + seconds;
  bool have_all_ended = true;
  std::optional<ExitStatus> status;
  for (Child& child : children_) {
    status = child.wait_for(std::max(0.0, deadline - steady_time()));
    if (status && !status->succeeded()) return status;
    have_all_ended = have_all_ended && status;
  }
  return have_all_ended ? status : std::nullopt;
}

void LocalProcess::look_at_cards() {
  if (!launch_.has_ranks || gpus_.empty()) return;
  const auto own = trial_processes();
  for (const GpuProcess& process : processes_on(gpus_)) {
    if (std::ranges::count(own, process.pid, &ProcessEntry::pid) == 0) continue;
    double& most = cards_[{rank_of_process(process.pid), process.uuid}];
    most = std::max(most, process.memory);
  }
  next_look_at_cards_ = steady_time() + kCardLookInterval;
}

void LocalProcess::conclude(Exit exit, const ExitStatus& status) {
  kill_descendants();
  telemetry_->finish();
  exit.was_ended = exit.was_ended || has_flooded_;
  exit.code = status.code;
  exit.signal = status.signal;
  exit.kernel_ran_out_of_memory = !status.succeeded() && kernel_oom_kills() > earlier_oom_kills_;
  exit.end_of_log = log_.read(std::max(log_begin_, log_.size() - kQuotedLogBytes));
  exits_.push_back(std::move(exit));
}

bool LocalProcess::wait_for(double seconds) {
  if (!exits_.empty()) return true;
  if (const auto status = wait_for_children(seconds)) {
    conclude({}, *status);
    return true;
  }
  telemetry_->sample_if_due();
  if (launch_.protection) tracer_cost_.sample(children_[0].pid());
  if (steady_time() >= next_look_at_cards_) look_at_cards();
  return false;
}

std::optional<std::string> LocalProcess::find_flood() const {
  if (std::ranges::none_of(tails_, [](const auto& entry) { return entry.second.unread() > kLargestLog; }))
    return printed_too_much(log_.size() - log_begin_);
  return fmt::format("it wrote to $TRAWL_EVENTS faster than can be read, past the limit of {} unread",
                     format_bytes(kLargestLog));
}

bool LocalProcess::pass_events(const std::function<void(int, const std::string&)>& take) {
  if (has_flooded_) return false;
  for (const fs::path& path : fs::directory_iterator(files_.folder)) {
    const std::string ending = path.extension();
    const auto rank = ending.empty() ? 0 : as_rank(ending.substr(1));
    if (path.stem() == "events" && rank) tails_.try_emplace(*rank, files_.events(*rank));
  }
  bool has_more = false;
  for (auto& [rank, tail] : tails_) {
    const std::string lines = tail.read();
    if (!lines.empty()) take(rank, lines);
    has_more = has_more || std::ssize(lines) > (exits_.empty() ? kLongestLine / 2 : 0);
  }
  const auto flood = find_flood();
  if (!flood) return has_more;
  has_flooded_ = true;
  // It could fill the disk within any time of grace.
  if (exits_.empty()) signal_all(SIGKILL);
  // As an event, it also reaches the runner from another node.
  take(0, dump(Json{{"event", "error"}, {"message", *flood}}) + "\n");
  return false;
}

bool LocalProcess::pass_events(JobEvents& events) {
  return pass_events([&](int rank, const std::string& lines) { events.take(rank, lines); });
}

void LocalProcess::ask_to_stop(std::int64_t step) {
  if (!exits_.empty()) return;
  telemetry_->sample();
  if (step > 0) {
    const fs::path draft = files_.folder / "stop.draft";
    write_file(draft, fmt::format("{}\n", step));
    fs::rename(draft, files_.stop());
  }
  look_at_cards();
}

std::optional<TrialError> LocalProcess::check_memory() {
  const auto used = launch_.mem && exits_.empty() ? memory_above(*launch_.mem) : std::nullopt;
  if (!used) return std::nullopt;
  return TrialError{TrialState::kOutOfMemory,
                    fmt::format("it used {} of memory, more than resources.mem ({})", format_bytes(*used),
                                format_bytes(*launch_.mem))};
}

void LocalProcess::terminate(double grace) {
  if (wait_for(0)) return;
  Exit exit{.was_ended = true};
  if (launch_.has_ranks) {
    exit.was_frozen = has_frozen_process();
    const Measurements lately = telemetry_->summary({steady_time() - kLastMoments, HUGE_VAL}, 1);
    exit.cpu_cores = figure_in(lately, "cpu_cores");
  }
  signal_all(SIGTERM);
  const auto status = wait_for_children(grace);
  signal_all(SIGKILL);
  conclude(exit, status.value_or(ExitStatus{.signal = SIGKILL}));
}

std::vector<Usage> LocalProcess::dismiss(const Window& measured) {
  Usage usage{.figures = telemetry_->summary(measured, launch_.cpus),
              .series = telemetry_->series(),
              .gpu_facts = describe_gpus(gpus_),
              .gpus = own_gpus_,
              .cpus = placement_.cpus,
              .has_fewer_cpus = std::ssize(allowed_cpus()) < launch_.cpus,
              .read_params = params_watch_->was_opened()};
  usage.is_slowed_by_protection =
      tracer_cost_.is_material(measured, figure_in(usage.figures, "cpu_cores").value_or(1));
  for (const auto& [place, memory] : cards_) usage.cards.push_back({place.first, place.second, memory});
  return {usage};
}

}  // namespace trawl::runner
