#include <fcntl.h>
#include <fmt/format.h>

#include <map>
#include "common/error.h"
#include "orchestrator/cli/stored_sweep.h"
#include "orchestrator/output/table.h"
#include "orchestrator/remote/ssh.h"
#include "orchestrator/store/queries.h"

namespace trawl::cli {
namespace {

constexpr std::int64_t kChunkBytes = 1 << 20;
constexpr double kRemoteLogsTimeLimit = 600;

void print_log_text(const StoredSweep& sweep, std::string text) {
  fmt::print("{}", hide_tokens(sweep.redactor.hide_in_text(std::move(text))));
}

void print_part(const StoredSweep& sweep, const fs::path& path, std::int64_t begin = 0,
                std::optional<std::int64_t> end = {}) {
  const File file(path, O_RDONLY);
  const std::int64_t stop = end.value_or(file.size());
  while (begin < stop) {
    std::string chunk = file.read(begin, std::min(kChunkBytes, stop - begin));
    if (chunk.empty()) return;
    // A secret that is cut in two would not be recognised.
    if (const auto line_end = chunk.find_last_of("\r\n"); line_end != std::string::npos)
      chunk.resize(line_end + 1);
    begin += std::ssize(chunk);
    print_log_text(sweep, std::move(chunk));
  }
}

// Prints a log unless it is empty, or the same as one in `seen`, which holds headings by the digests of logs.
void print_whole_log(const StoredSweep& sweep, const fs::path& path, const std::string& heading,
                     std::map<std::string, std::string>& seen) {
  if (!fs::exists(path) || fs::is_empty(path)) return;
  if (fs::file_size(path) <= kChunkBytes) {
    const auto [first, is_new] = seen.emplace(digest_of(read_file(path)), heading);
    if (!is_new) return fmt::print("==> {} wrote the same as {}\n", heading, first->second);
  }
  fmt::print("==> {} ({})\n", heading, path.string());
  print_part(sweep, path);
}

void print_trial(const StoredSweep& sweep, const store::Trial& trial) {
  fmt::print("==> trial {} ({}, {}) {}{}\n", trial.id, output::one_line(trial.stage),
             output::configuration_cell(trial.gpu, trial.swept), trial.state,
             trial.cause ? ": " + output::one_line(*trial.cause) : "");
  const auto runs = store::list_runs(sweep.database, trial.id);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    if (i > 0)
      fmt::print("==> it was {} again\n",
                 runs[i].run > runs[i - 1].run ? "measured" : "interrupted, and run");
    // A run with no recorded end is the last thing in its log.
    print_part(sweep, sweep.folder.job(trial.cluster, runs[i].job).trials_log(runs[i].attempt),
               runs[i].log_begin, runs[i].log_end);
  }
}

void print_job_logs(const StoredSweep& sweep) {
  std::map<std::string, std::string> seen;
  for (const auto& cluster : sweep.spec.clusters) {
    for (const auto& job : store::list_jobs(sweep.database, {sweep.spec.id, cluster.site.name})) {
      print_whole_log(sweep, sweep.folder.job(cluster.site.name, job.job).job_log(),
                      "job " + output::one_line(job.job_id.value_or("")), seen);
    }
  }
  print_whole_log(sweep, sweep.folder.controller_log(), "the controller", seen);
}

// Logs stay where they were written.
void print_remote_logs(const StoredSweep& sweep, const spec::Site& site, const std::string& words) {
  const std::string script =
      fmt::format(R"("$store/sweeps/{0}/trawl" logs --store "$store" {0} {1})", sweep.spec.id, words);
  const CommandResult result =
      remote::Ssh(site).run({.script = script, .may_ask = true, .time_limit = kRemoteLogsTimeLimit});
  if (!result.succeeded()) throw Failure(fmt::format("on {}: {}", site.name, result.error_message()));
  print_log_text(sweep, result.output);
}

const spec::Site& site_of(const StoredSweep& sweep, const store::Trial& trial) {
  return sweep.spec.find_cluster(trial.cluster)->site;
}

// Of the trials that failed for one cause, only the first is printed in full.
void print_trials(const StoredSweep& sweep, bool only_failed) {
  constexpr std::size_t kMostNamed = 8;
  std::map<std::pair<std::string, std::string>, Strings> failures;
  store::each_trial(sweep.database, sweep.spec.id, [&](const store::Trial& trial) {
    if (site_of(sweep, trial).is_remote() || trial.state == TrialState::kPending) return;
    if (!has_failed(trial.state)) return only_failed ? void() : print_trial(sweep, trial);
    Strings& alike = failures[{trial.cluster, trial.cause.value_or("")}];
    if (alike.empty()) print_trial(sweep, trial);
    alike.push_back(short_id(trial.id));
  });
  for (const auto& [failure, ids] : failures) {
    if (ids.size() < 2) continue;
    const Strings named(ids.begin() + 1,
                        ids.begin() + static_cast<std::ptrdiff_t>(std::min(ids.size(), 1 + kMostNamed)));
    fmt::print("==> {} failed as {} did ({}{}); 'trawl logs {}-{}' shows one\n",
               counted(ids.size() - 1, "more trial"), ids[0], join(named),
               ids.size() > 1 + kMostNamed ? ", ..." : "", sweep.spec.id, ids[1]);
  }
}

// "a12"
bool is_short_trial_id(const std::string& word) {
  return word.size() > 1 && word.size() < 9 && std::islower(word[0]) != 0 &&
         word.find_first_not_of("0123456789", 1) == std::string::npos;
}

struct Choice {
  std::optional<std::string> sweep;
  std::optional<std::string> trial;
};

// One word is a sweep if there is one of that name, and otherwise may be a trial.
Choice choose(const Arguments& arguments) {
  const Strings& words = arguments.positional();
  if (words.size() != 1)
    return {arguments.first(), words.empty() ? std::nullopt : std::optional(short_id(words[1]))};
  const std::string tail = short_id(words[0]);
  try {
    return {open_sweep(arguments, words[0]).spec.id};
  } catch (const BadInput&) {
    if (!is_short_trial_id(tail)) throw;
  }
  return {sweep_of(words[0]), tail};
}

int run_logs(const Arguments& arguments) {
  const Choice choice = choose(arguments);
  const StoredSweep sweep = open_sweep(arguments, choice.sweep);
  if (sweep.spec.imported_from) throw BadInput("trawl: that sweep was imported, and its logs were not");
  if (choice.trial) {
    const store::Trial trial = sweep.trial(*choice.trial);
    if (site_of(sweep, trial).is_remote()) {
      print_remote_logs(sweep, site_of(sweep, trial), *choice.trial);
    } else {
      print_trial(sweep, trial);
    }
    return kSuccess;
  }
  print_trials(sweep, arguments.has("failed"));
  print_job_logs(sweep);
  for (const auto& cluster : sweep.spec.clusters) {
    if (cluster.site.is_remote())
      print_remote_logs(sweep, cluster.site, arguments.has("failed") ? "--failed" : "");
  }
  return kSuccess;
}

}  // namespace

CommandSpec logs_command() {
  return {"logs",
          "[SWEEP] [TRIAL]",
          "print what trials and jobs wrote",
          "Prints the output of one trial, named by its id or by the end of it (a12). With no trial, prints "
          "that\n"
          "of every trial, then whatever the job scripts and the controller wrote. Of trials that failed for "
          "the\n"
          "same cause, it prints only the first.",
          {{"failed", nullptr, "leave out the trials that did not fail"}},
          run_logs};
}

}  // namespace trawl::cli
