#include "worker/runner/ranks/blame.h"

#include <fmt/format.h>

#include <csignal>

namespace trawl::runner {
namespace {

// A rank that waits for another in NCCL or MPI spins.
constexpr double kIdleCores = 0.05;
constexpr double kSpinningCores = 0.3;

const std::optional<TrialError>& fault_of(const JobEvents& events, int rank) {
  static const std::optional<TrialError> none;
  return events.ranks().contains(rank) ? events.ranks().at(rank).reader.reported.error : none;
}

// A rank whose peer has gone raises an error, or aborts; no other signal comes of that.
bool was_struck_down(const Exit& exit) {
  const int signal = exit.signal != 0 ? exit.signal : exit.code - 128;
  return !exit.was_lost && signal > 0 && signal < NSIG &&
         !is_one_of(signal, std::array{SIGABRT, SIGTERM, SIGPIPE});
}

const Exit* first_failure(const TrialProcesses& processes, const JobEvents& events) {
  const auto suspicion = [&](const Exit& exit) {
    if (exit.was_ended || exit.status().succeeded()) return 0;
    if (const auto& error = fault_of(events, exit.rank); error && error->is_secondary) return 1;
    // One that is lost before any other has failed has lost its node. Later ones were ended by their
    // launcher.
    const auto first =
        std::ranges::find_if(processes.exits(), [](const Exit& one) { return !one.status().succeeded(); });
    return was_struck_down(exit) ? 4 : exit.was_lost && &exit != &*first ? 2 : 3;
  };
  const auto worst = std::ranges::max_element(processes.exits(), {}, suspicion);
  return worst == processes.exits().end() || suspicion(*worst) == 0 ? nullptr : &*worst;
}

std::optional<int> first_to_complain(const JobEvents& events) {
  std::optional<int> first;
  const auto order = [&](int rank) {
    const TrialError& error = fault_of(events, rank).value();
    return std::tuple(error.is_secondary, error.state == TrialState::kFailed,
                      events.ranks().at(rank).fault_seen);
  };
  for (const auto& [rank, own] : events.ranks()) {
    if (own.reader.reported.error && (!first || order(rank) < order(*first))) first = rank;
  }
  return first;
}

std::int64_t steps_of(const JobEvents& events, int rank) {
  return events.ranks().contains(rank) ? events.ranks().at(rank).reader.step_events() : 0;
}

std::string after_its_steps(const JobEvents& events, int rank) {
  return "after " + counted(steps_of(events, rank), "step");
}

}  // namespace

std::string name_of_rank(int rank, const TrialProcesses& processes) {
  const std::string node = processes.node_of(rank);
  return fmt::format("rank {}{}", rank, node.empty() ? "" : " on " + node);
}

void blame_rank(const TrialProcesses& processes, const JobEvents& events, Reported& reported,
                Ending& ending) {
  const Exit* exit = first_failure(processes, events);
  if (exit != nullptr) {
    ending.status = exit->status();
    ending.kernel_ran_out_of_memory = exit->kernel_ran_out_of_memory;
    ending.end_of_log = exit->end_of_log;
    ending.was_lost = exit->was_lost;
    if (processes.exits().size() > 1) ending.rank = name_of_rank(exit->rank, processes);
  }
  if (const auto rank = first_to_complain(events); rank && events.ranks().size() > 1) {
    reported.error = fault_of(events, *rank);
    TrialError& error = reported.error.value();
    error.cause = fmt::format("{}: {}", name_of_rank(*rank, processes), error.cause);
    const bool follows = exit != nullptr && exit->rank != *rank && processes.exits().size() > 1 &&
                         (error.is_secondary ? !fault_of(events, exit->rank)
                                             : was_struck_down(*exit) && error.state == TrialState::kFailed);
    if (follows || (error.is_secondary && ending.error)) reported.error.reset();
  }
  if (exit != nullptr || reported.error || ending.error || !events.members().empty()) return;
  // All went well, but some rank never did a step.
  for (const auto& [rank, own] : events.ranks()) {
    if (own.steps_read() > 0 ||
        std::ranges::none_of(events.ranks(), [](const auto& other) { return other.second.steps_read() > 0; }))
      continue;
    ending.error = {TrialState::kFailed,
                    name_of_rank(rank, processes) + " reported no steps, though others did"};
    return;
  }
}

std::string who_held_up(const TrialProcesses& processes, const JobEvents& events, int ranks) {
  const std::vector<Exit>& exits = processes.exits();
  for (int rank = 0; rank < ranks && exits.empty(); ++rank) {
    if (processes.node_of(rank).empty()) return fmt::format("the launcher never started rank {}", rank);
  }
  if (exits.size() > 1) {
    if (const auto frozen = std::ranges::find_if(exits, &Exit::was_frozen); frozen != exits.end())
      return fmt::format("{} was frozen {}", name_of_rank(frozen->rank, processes),
                         after_its_steps(events, frozen->rank));
    if (!exits[0].was_ended)
      return fmt::format("{} left {}", name_of_rank(exits[0].rank, processes),
                         after_its_steps(events, exits[0].rank));
    const auto idle = std::ranges::find_if(
        exits, [](const Exit& exit) { return exit.cpu_cores && *exit.cpu_cores < kIdleCores; });
    const auto spinning =
        std::ranges::count_if(exits, [](const Exit& exit) { return exit.cpu_cores > kSpinningCores; });
    if (idle != exits.end() && spinning == std::ssize(exits) - 1) {
      return fmt::format("{} lay idle {} while the others waited", name_of_rank(idle->rank, processes),
                         after_its_steps(events, idle->rank));
    }
  }
  if (events.ranks().size() < 2) return "";
  const auto steps = [](const auto& entry) { return entry.second.reader.step_events(); };
  const auto last = std::ranges::min_element(events.ranks(), {}, steps);
  if (steps(*last) == events.step_events()) return "every rank came equally far";
  return fmt::format("{} was furthest behind, {}", name_of_rank(last->first, processes),
                     after_its_steps(events, last->first));
}

}  // namespace trawl::runner
