// The processes of one trial, wherever they run.
#pragma once

#include "worker/runner/ranks/job_events.h"
#include "worker/runner/telemetry/telemetry.h"

namespace trawl::runner {

inline constexpr std::int64_t kQuotedLogBytes = 8192;

// How one of the processes that were started came to its end.
struct Exit {
  int rank = 0;
  int code = 0;
  int signal = 0;
  // The runner ended it.
  bool was_ended = false;
  // Its launcher or scheduler did, or it is no longer heard from.
  bool was_lost = false;
  // These two are of the moment at which it was ended.
  bool was_frozen = false;
  std::optional<double> cpu_cores;
  bool kernel_ran_out_of_memory = false;
  std::string end_of_log;

  ExitStatus status() const { return {code, signal}; }

  TRAWL_JSON(Exit, rank, code, signal, was_ended, was_lost, was_frozen, cpu_cores, kernel_ran_out_of_memory,
             end_of_log)
};

// A card that the driver saw a process of that rank on.
struct CardInUse {
  int rank = 0;
  std::string uuid;
  double memory = 0;

  TRAWL_JSON(CardInUse, rank, uuid, memory)
};

// What one of the processes that were started used, with all of its children.
struct Usage {
  int rank = 0;
  Measurements figures;
  Json series = Json::array();
  Json gpu_facts = Json::object();
  // How many cards `figures` speaks of.
  int gpus = 0;
  std::vector<CardInUse> cards;
  std::vector<int> cpus;
  bool has_fewer_cpus = false;
  bool is_slowed_by_protection = false;
  // Whether it opened $TRAWL_PARAMS, if that could be watched.
  std::optional<bool> read_params;

  TRAWL_JSON(Usage, rank, figures, series, gpu_facts, gpus, cards, cpus, has_fewer_cpus,
             is_slowed_by_protection, read_params)
};

class TrialProcesses {
 public:
  virtual ~TrialProcesses() = default;

  // True when all have ended. Throws Failure if they cannot be started or reached.
  virtual bool wait_for(double seconds) = 0;
  // True if there may be more.
  virtual bool pass_events(JobEvents& events) = 0;
  virtual void ask_to_stop(std::int64_t step) = 0;
  virtual void note_new_epoch() {}
  // So far. Agents say it only at the end.
  virtual bool has_read_params() { return false; }
  // Asked about twice a second.
  virtual std::optional<TrialError> check_memory() = 0;
  // SIGTERM, and SIGKILL after that time.
  virtual void terminate(double grace) = 0;

  // In the order in which they came.
  virtual const std::vector<Exit>& exits() const = 0;
  // Once they have ended. Nothing is left of them afterwards.
  virtual std::vector<Usage> dismiss(const Window& measured) = 0;
  // Empty if that is not known.
  virtual std::string node_of(int rank) const = 0;
};

}  // namespace trawl::runner
