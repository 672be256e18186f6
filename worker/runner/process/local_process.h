// One process on this node, in a group of its own, with whatever it starts.
#pragma once

#include "worker/runner/process/launch.h"
#include "worker/runner/process/scheduler_variables.h"
#include "worker/runner/process/trial_processes.h"
#include "worker/runner/telemetry/tracer_cost.h"
#include "worker/runner/trial/file_tail.h"
#include "worker/runner/trial/params_watch.h"

namespace trawl::runner {

// The cause for a trial that has printed that much, if it is too much.
std::optional<std::string> printed_too_much(std::int64_t bytes);

struct Placement {
  // Empty if it may use all.
  std::vector<int> cpus;
  // It answers for the GPUs of these ranks of the node's.
  int local_rank = 0;
  int local_ranks = 1;
};

class LocalProcess : public TrialProcesses {
 public:
  // Throws Failure.
  LocalProcess(const Launch& launch, const Environment& environment, ProtocolFiles files, Placement placement,
               const File& log);

  bool wait_for(double seconds) override;
  bool pass_events(JobEvents& events) override;
  bool pass_events(const std::function<void(int rank, const std::string& lines)>& take);
  void ask_to_stop(std::int64_t step) override;
  bool has_read_params() override { return params_watch_->was_opened() == true; }
  std::optional<TrialError> check_memory() override;
  void terminate(double grace) override;
  const std::vector<Exit>& exits() const override { return exits_; }
  std::vector<Usage> dismiss(const Window& measured) override;
  std::string node_of(int /*rank*/) const override {
    return files_.folder == files_.scratch ? node_name() : "";
  }

 private:
  void look_at_cards();
  void signal_all(int signal) const;
  // Once all have ended, or one has failed.
  std::optional<ExitStatus> wait_for_children(double seconds);
  std::optional<std::string> find_flood() const;
  void conclude(Exit exit, const ExitStatus& status);

  const Launch launch_;
  const ProtocolFiles files_;
  const Placement placement_;
  const File& log_;
  const std::int64_t log_begin_ = log_.size();
  const std::int64_t earlier_oom_kills_ = kernel_oom_kills();
  std::vector<Gpu> gpus_;
  int own_gpus_ = 0;
  std::optional<Telemetry> telemetry_;
  TracerCost tracer_cost_;
  std::optional<ParamsWatch> params_watch_;
  // One for each copy.
  std::vector<Child> children_;
  std::map<int, FileTail> tails_;
  bool has_flooded_ = false;
  // By rank and card: the most memory seen.
  std::map<std::pair<int, std::string>, double> cards_;
  double next_look_at_cards_ = 0;
  std::vector<Exit> exits_;
};

}  // namespace trawl::runner
