#include "orchestrator/scheduler/pbs/pbs_output.h"

#include "orchestrator/scheduler/submission.h"

#include <fmt/format.h>

#include <ctime>

namespace trawl::scheduler {
namespace {

using store::JobState;

// From PBS's job.h.
constexpr int kExitWalltime = -29;
constexpr int kExitOverMemory = -27;
constexpr int kExitOverVirtualMemory = -26;
constexpr int kExitHeadNodeLost = -20;
constexpr int kExitOtherNodeLost = -14;
constexpr int kExitNodeRestarted = -4;
constexpr std::string_view kSubstateDeleted = "91";

const Strings kQsubQueueFull = {"would exceed", "maximum number of jobs"};
const Strings kQsubTryLater = {"cannot connect to server", "connection refused",   "couldn't connect",
                               "queue is not enabled",     "server shutting down", "server is shutting down",
                               "no free connections",      "server busy"};
const Strings kQsubNoAnswer = {"end of file",          "premature end", "timed out",
                               "connection reset",     "broken pipe",   "protocol failure",
                               "communication failure"};

std::string unquoted(std::string value) {
  if (value.ends_with(',')) value.pop_back();
  const Json parsed = Json::parse(value, nullptr, false);
  if (parsed.is_string()) return parsed;
  return value.size() > 1 && value.starts_with('"') ? value.substr(1, value.size() - 2) : value;
}

std::optional<std::string> attribute(const PbsAttributes& attributes, const char* name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? std::nullopt : std::optional(found->second);
}

std::optional<double> time_attribute(const PbsAttributes& attributes, const char* name) {
  const std::string text = attribute(attributes, name).value_or("");
  std::tm time{};
  const bool is_date = ::strptime(text.c_str(), "%a %b %d %H:%M:%S %Y", &time) != nullptr;
  return plausible_seconds(is_date ? static_cast<double>(::timegm(&time)) : to_number(text));
}

JobState outcome_of(const PbsAttributes& job) {
  // The server that a job was moved from does not learn its status.
  const double exit = to_number(attribute(job, "Exit_status").value_or(""))
                          .value_or(attribute(job, "job_state") == "M" ? 0 : 1);
  // Preemption by deletion looks like any other deletion, but for who asked.
  if (contains(lower_case(attribute(job, "comment").value_or("")), "terminated by scheduler@"))
    return JobState::kPreempted;
  if (exit == kExitWalltime) return JobState::kTimeout;
  if (exit == kExitOverMemory || exit == kExitOverVirtualMemory) return JobState::kOutOfMemory;
  if (exit == kExitHeadNodeLost || exit == kExitOtherNodeLost || exit == kExitNodeRestarted)
    return JobState::kNodeFailure;
  if (attribute(job, "substate") == kSubstateDeleted) return JobState::kCancelled;
  return exit == 0 ? JobState::kCompleted : JobState::kFailed;
}

// ALCF marks a file system that is down for a while as a missing resource of the server.
bool never_starts(const std::string& comment) {
  return comment.starts_with("Can Never Run") && !contains(comment, "server resource");
}

JobStatus read_pbs_job(const std::string& id, const PbsAttributes& job) {
  const std::string letter = attribute(job, "job_state").value_or("Q");
  // A job that was moved to another server keeps its letter, and has this substate once it has ended there.
  const bool ended = letter == "F" || letter == "X" || (letter == "M" && attribute(job, "substate") == "92");
  const bool running = is_one_of(letter, Strings{"R", "E", "S", "U", "B"});
  const std::string comment = attribute(job, "comment").value_or("");

  store::AttemptObserved attempt{.state = ended     ? outcome_of(job)
                                          : running ? JobState::kRunning
                                                    : JobState::kQueued,
                                 .submitted = time_attribute(job, "qtime"),
                                 .partition = attribute(job, "queue")};
  attempt.eligible = time_attribute(job, "etime");
  if (ended || running) attempt.started = time_attribute(job, "stime");
  if (const auto hosts = attribute(job, "exec_host"); hosts && attempt.started)
    attempt.node = split(*hosts, '/')[0];
  if (ended) attempt.ended = time_attribute(job, job.contains("obittime") ? "obittime" : "mtime");
  if (!ended && !running) attempt.expected_start = time_attribute(job, "estimated.start_time");
  if (!ended && !running && (letter == "H" || !comment.empty()))
    attempt.reason = letter == "H" ? trim("held " + comment) : comment;

  JobStatus status{
      .name = attribute(job, "Job_Name").value_or(""), .id = id, .attempts = {attempt}, .live = !ended};
  if (attempt.state == JobState::kFailed)
    status.detail = fmt::format("exit status {}", attribute(job, "Exit_status").value_or("unknown"));
  if (attempt.state == JobState::kQueued && !is_one_of(letter, Strings{"Q", "H", "W", "T", "M"}))
    status.unknown_state = letter;
  if (attempt.state == JobState::kQueued && never_starts(comment)) status.hopeless = comment;
  if (attempt.state == JobState::kQueued && contains(comment, "too many failed attempts"))
    status.held_after_failure = comment;
  return status;
}

}  // namespace

std::map<std::string, PbsAttributes> read_pbs_listing(const std::string& output) {
  // PBS prints a key to a line. Valid output is laid out that way too, whatever its source did.
  const Json whole = Json::parse(output, nullptr, false);
  std::map<std::string, PbsAttributes> listing;
  Strings open;
  for (const auto& line : lines_of(whole.is_discarded() ? output : dump(whole, 1))) {
    const auto key_end = line.starts_with('"') ? line.find("\":") : std::string::npos;
    if (key_end == std::string::npos) {
      if (line.starts_with('}') && !open.empty()) open.pop_back();
      continue;
    }
    const std::string key = line.substr(1, key_end - 1);
    const std::string value = trim(line.substr(key_end + 2));
    if (value == "{") {
      open.push_back(key);
    } else if (open.size() >= 2) {
      listing[open[1]][open.size() > 2 ? open[2] + "." + key : key] = unquoted(value);
    }
  }
  return listing;
}

Submission read_qsub(const CommandResult& result) {
  static const std::regex id(R"((\d+(?:\.[\w.-]+)?))");
  if (result.succeeded()) {
    if (auto accepted = find_acceptance(result, id)) return *accepted;
  }
  return classify_refusal("qsub", result, kQsubQueueFull, kQsubTryLater, kQsubNoAnswer);
}

std::vector<JobStatus> read_qstat(const std::string& output) {
  std::vector<JobStatus> statuses;
  for (const auto& [id, job] : read_pbs_listing(output)) statuses.push_back(read_pbs_job(id, job));
  return statuses;
}

bool is_own_pbs_limit(const std::string& comment) {
  static const std::regex limit(R"(\b(user|group|project)\b.*\blimit)", std::regex::icase);
  constexpr std::size_t kLongestComment = 256;
  return std::regex_search(comment.substr(0, kLongestComment), limit);
}

store::Waits read_pbs_history(const std::string& output, const spec::Site& site, Period period) {
  std::vector<PastJob> jobs;
  for (const auto& [id, job] : read_pbs_listing(output)) {
    const store::AttemptObserved attempt = read_pbs_job(id, job).attempts.back();
    // A rerun keeps its first attempt's times, and a held job those from before it was held.
    if (count_in(attribute(job, "run_count").value_or("")) > 1 || attribute(job, "job_state") == "H")
      continue;
    std::optional<double> walltime;
    for (const auto& part : split(attribute(job, "Resource_List.walltime").value_or(""), ':')) {
      if (const auto count = to_number(part)) walltime = 60 * walltime.value_or(0) + *count;
    }
    jobs.push_back({.id = id,
                    .attempt = attempt,
                    .walltime = walltime,
                    .nodes = count_in(attribute(job, "Resource_List.nodect").value_or("")),
                    .gpu_count = count_in(attribute(job, "Resource_List.ngpus").value_or("")),
                    .features = attribute(job, "Resource_List.select").value_or("")});
  }
  return waits_of(jobs, site, period);
}

void number_pbs_attempt(store::AttemptObserved& attempt, const std::vector<double>& runner_starts) {
  constexpr double kClockDifference = 5;
  const auto earlier = std::ranges::count_if(runner_starts, [&](double start) {
    return !attempt.started || start < *attempt.started - kClockDifference;
  });
  attempt.attempt = static_cast<int>(earlier) + 1;
  // A rerun keeps the first attempt's times, so its own wait is unknown.
  if (earlier > 0) attempt.submitted = attempt.eligible = std::nullopt;
}

bool is_same_pbs_job(const std::string& one, const std::string& other) {
  const auto shortens = [](const std::string& part, const std::string& whole) {
    return part.ends_with('*') ? contains(part, ".") && whole.starts_with(part.substr(0, part.size() - 1))
                               : (whole + ".").starts_with(part + ".");
  };
  return shortens(one, other) || shortens(other, one);
}

}  // namespace trawl::scheduler
