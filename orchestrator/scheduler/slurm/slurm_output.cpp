#include "orchestrator/scheduler/slurm/slurm_output.h"

#include "orchestrator/scheduler/submission.h"

#include <fmt/format.h>

#include <regex>

#include "common/text/units.h"

namespace trawl::scheduler {
namespace {

using store::JobState;

const Strings kSbatchQueueFull = {"maxsubmit", "grpsubmit"};
const Strings kSbatchTryLater = {
    "unable to contact slurm controller", "temporarily unable",          "temporarily unavailable",
    "problem talking to database",        "system submissions disabled", "standby mode",
    "unable to create job record",        "rate limit exceeded",         "protocol authentication error"};
const Strings kSbatchNoAnswer = {"socket timed out", "zero bytes were transmitted", "connection reset",
                                 "broken pipe",      "unexpected message received", "(receive failure)",
                                 "(send failure)",   "transport endpoint",          "missing socket",
                                 "timed out reading"};

// Reasons that lie in the job itself, and that no waiting cures. Those of a node or partition that is down
// can pass.
bool is_hopeless(const std::string& reason) {
  return is_one_of(reason,
                   Strings{"PartitionTimeLimit", "BadConstraints", "InvalidQOS", "DependencyNeverSatisfied",
                           "QOSNotAllowed", "AccountNotAllowed", "InvalidAccount"}) ||
         ((reason.starts_with("QOSMax") || reason.starts_with("AssocMax")) &&
          (contains(reason, "PerJob") || contains(reason, "PerNode"))) ||
         reason.starts_with("QOSMin") || contains(reason, "not permitted to use this partition");
}

// SPECIAL_EXIT and the kinds of hold are left out: a job stays in them until someone acts.
std::optional<JobState> state_of(const std::string& word) {
  static const std::map<std::string, JobState> states = {
      {"PENDING", JobState::kQueued},       {"REQUEUED", JobState::kQueued},
      {"RUNNING", JobState::kRunning},      {"COMPLETING", JobState::kRunning},
      {"CONFIGURING", JobState::kRunning},  {"SUSPENDED", JobState::kRunning},
      {"STOPPED", JobState::kRunning},      {"SIGNALING", JobState::kRunning},
      {"STAGE_OUT", JobState::kRunning},    {"RESIZING", JobState::kRunning},
      {"COMPLETED", JobState::kCompleted},  {"FAILED", JobState::kFailed},
      {"CANCELLED", JobState::kCancelled},  {"TIMEOUT", JobState::kTimeout},
      {"DEADLINE", JobState::kTimeout},     {"OUT_OF_MEMORY", JobState::kOutOfMemory},
      {"PREEMPTED", JobState::kPreempted},  {"NODE_FAIL", JobState::kNodeFailure},
      {"BOOT_FAIL", JobState::kNodeFailure}};
  const auto found = states.find(word.substr(0, word.find(' ')));
  return found == states.end() ? std::nullopt : std::optional(found->second);
}

bool is_live(JobState state) { return state == JobState::kQueued || state == JobState::kRunning; }

std::optional<std::string> known(const std::string& text) {
  return is_one_of(text, Strings{"", "None", "None assigned", "(null)", "N/A"}) ? std::nullopt
                                                                                : std::optional(text);
}

std::optional<double> time_of(const std::string& text) { return plausible_seconds(to_number(text)); }

// From the eight fields that both formats start with.
store::AttemptObserved read_attempt(const Strings& fields) {
  store::AttemptObserved attempt{.state = state_of(fields[1]).value_or(JobState::kQueued),
                                 .submitted = time_of(fields[2]),
                                 .eligible = time_of(fields[3]),
                                 .node = known(fields[6]),
                                 .partition = known(fields[7])};
  // A waiting job's start is an estimate, and a job cancelled while waiting is given one that it never had.
  if (attempt.node) attempt.started = time_of(fields[4]);
  if (!is_live(attempt.state) || fields[1] == "REQUEUED") attempt.ended = time_of(fields[5]);
  return attempt;
}

// Lines with too few fields are headings or a site's notices.
std::vector<Strings> read_table(const std::string& output, std::size_t columns) {
  std::vector<Strings> rows;
  for (const auto& line : lines_of(output)) {
    Strings fields = split(line, '|');
    std::ranges::transform(fields, fields.begin(), trim);
    if (fields.size() >= columns && to_number(fields[0])) rows.push_back(std::move(fields));
  }
  return rows;
}

// "cpu=4,gres/gpu:a100=1,gres/gpu=1,node=1". The type is there only if the site has accounting keep it.
void read_requested_resources(const std::string& list, PastJob& job) {
  const std::string typed_gpu = "gres/gpu:";
  for (const auto& item : split(list, ',')) {
    const Strings parts = split(item, '=');
    if (parts.size() != 2) continue;
    if (parts[0] == "node") job.nodes = count_in(parts[1]);
    if (parts[0] == "gres/gpu" || parts[0].starts_with(typed_gpu)) job.gpu_count = count_in(parts[1]);
    if (parts[0].starts_with(typed_gpu)) job.gres = parts[0].substr(typed_gpu.size());
  }
}

}  // namespace

// A QOS's group limits bind everyone in it. A job is not eligible during a hold, a dependency or a begin
// time, so those are no part of its wait anyway.
bool is_own_slurm_limit(const std::string& reason) {
  return reason.starts_with("QOSMax") || reason.starts_with("Assoc") || contains(reason, "PerAccount") ||
         is_one_of(reason, Strings{"QOSJobLimit", "JobArrayTaskLimit", "AccountingPolicy"});
}

std::optional<double> read_start_estimate(const std::string& output) {
  static const std::regex estimate(R"(to start at (\d{1,18}) )");
  std::smatch match;
  return std::regex_search(output, match, estimate) ? time_of(match.str(1)) : std::nullopt;
}

store::Waits read_slurm_history(const std::string& output, const spec::Site& site, Period period) {
  constexpr std::size_t kConstraints = 10;
  std::vector<PastJob> jobs;
  for (const auto& line : lines_of(output)) {
    Strings fields = split(line, '|');
    if (fields.size() < kConstraints) continue;
    PastJob& job = jobs.emplace_back(PastJob{.id = fields[0], .attempt = read_attempt(fields)});
    if (fields[1] == "REQUEUED") job.attempt.state = JobState::kPreempted;
    if (const auto minutes = to_number(fields[8])) job.walltime = *minutes * kMinute;
    read_requested_resources(fields[9], job);
    if (fields.size() > kConstraints + 1) {
      // Accounting keeps the last reason other than Priority and Resources.
      job.attempt.reason = known(fields.back());
      fields.pop_back();
    }
    job.features = join(Strings(fields.begin() + kConstraints, fields.end()), "|");
  }
  return waits_of(jobs, site, period);
}

Submission read_sbatch(const CommandResult& result) {
  static const std::regex spelled_out(R"(.*Submitted batch job (\d+)(?: on cluster (\S+))?.*)");
  static const std::regex bare(R"((\d+)(?:;(\S+))?)");
  auto accepted = find_acceptance(result, spelled_out);
  if (!accepted && result.succeeded()) accepted = find_acceptance(result, bare);
  return accepted ? *accepted
                  : classify_refusal("sbatch", result, kSbatchQueueFull, kSbatchTryLater, kSbatchNoAnswer);
}

std::vector<JobStatus> read_squeue(const std::string& output) {
  std::vector<JobStatus> statuses;
  for (const Strings& fields : read_table(output, 11)) {
    store::AttemptObserved attempt = read_attempt(fields);
    const int restarts = count_in(fields[fields.size() - 2]);
    attempt.attempt = restarts + 1;
    JobStatus status{.name = fields.back(), .id = fields[0], .live = is_live(attempt.state)};
    if (attempt.state == JobState::kQueued) {
      attempt.reason = known(fields[8]);
      // With several partitions, the reason is that of only one of them.
      if (is_hopeless(fields[8]) && !contains(attempt.partition.value_or(""), ","))
        status.hopeless = fields[8];
      if (contains(fields[8], "requeued held")) status.held_after_failure = fields[8];
      attempt.started = attempt.ended = std::nullopt;
      if (fields[1] == "PENDING") attempt.expected_start = time_of(fields[4]);
    }
    if (!state_of(fields[1])) status.unknown_state = fields[1];
    if (!status.live) status.detail = known(fields[8]).value_or("");
    // While a job is being requeued, its row mixes the times of two attempts.
    if (fields[1] == "COMPLETING" && !attempt.eligible)
      attempt = {.attempt = attempt.attempt, .state = JobState::kQueued};
    status.attempts = {attempt};
    statuses.push_back(status);
  }
  return statuses;
}

std::vector<JobStatus> read_sacct(const std::string& output) {
  std::vector<Strings> rows = read_table(output, 10);
  std::ranges::stable_sort(
      rows, {}, [](const Strings& fields) { return std::tuple(fields[0], fields[9], time_of(fields[2])); });
  std::vector<JobStatus> statuses;
  for (const Strings& fields : rows) {
    if (statuses.empty() || statuses.back().id != fields[0] || statuses.back().name != fields[9]) {
      statuses.push_back({.name = fields[9], .id = fields[0], .live = false});
    }
    JobStatus& status = statuses.back();
    auto& attempt = status.attempts.emplace_back(read_attempt(fields));
    attempt.attempt = static_cast<int>(status.attempts.size());
    if (fields[1] == "REQUEUED") attempt.state = JobState::kPreempted;
    status.detail = fields[8] == "0:0" ? "" : fmt::format("exit code {}", fields[8]);
  }
  return statuses;
}

void merge_accounting(std::vector<JobStatus>& queue, const std::vector<JobStatus>& accounting) {
  for (const JobStatus& past : accounting) {
    const auto present = std::ranges::find_if(
        queue, [&](const JobStatus& job) { return job.id == past.id && job.name == past.name; });
    if (present == queue.end()) {
      // Accounting lags, so a job that the queue has forgotten can still read as running there.
      if (!is_live(past.attempts.back().state)) queue.push_back(past);
      continue;
    }
    const store::AttemptObserved current = present->attempts.back();
    for (const auto& attempt : past.attempts) {
      if (attempt.attempt < current.attempt && attempt.ended)
        present->attempts.insert(present->attempts.end() - 1, attempt);
    }
  }
}

}  // namespace trawl::scheduler
