#include "worker/runner/ranks/rank_processes.h"

#include <fmt/format.h>

#include <csignal>

#include "common/error.h"
#include "common/os/clock.h"
#include "common/protocol.h"
#include "worker/runner/ranks/blame.h"

namespace trawl::runner {
namespace {

// For an agent to kill what its rank left behind, and to answer.
constexpr double kAgentPatience = 20;
// Messages are left to gather for this long, so that many ranks do not keep the runner awake.
constexpr double kGatheringTime = 0.02;

}  // namespace

RankProcesses::RankProcesses(const TrialSetting& setting, const fs::path& shared_folder)
    : setting_(setting), ranks_(setting.trial.resources.ranks()) {
  for (int node = 0; node < setting.trial.resources.nodes; ++node)
    launches_.emplace_back(describe_launch(setting, node)).protocol[protocol::kSharedDirVariable] =
        shared_folder;
  RankLayout layout = layout_of(setting.work, setting.trial, setting.program);
  // torchrun would make it 1, and the other launchers leave it to each library.
  layout.environment.emplace("OMP_NUM_THREADS", std::to_string(setting.trial.resources.cpus));
  // The sweep's variables may be meant for the launcher.
  for (const auto& [name, value] : launches_[0].env) layout.environment[name] = value;
  agents_.emplace(layout, setting.log);
}

RankOrder RankProcesses::order_for(int rank, const Launch& launch) const {
  const TrialOrder& trial = setting_.trial;
  const int node = rank / trial.resources.ranks_per_node;
  RankOrder order{.launch = launch,
                  .local_rank = rank % trial.resources.ranks_per_node,
                  .local_ranks = trial.resources.ranks_per_node,
                  .slots = 0,
                  .node_folder = fmt::format("{}-{}", node_folder_, node)};
  const std::string& host = agents_->hello(rank).value().host;
  if (const int first = rank - order.local_rank; host != agents_->hello(first).value().host) {
    throw Failure(
        fmt::format("{} put ranks {} and {} on different nodes, where each node should have {} in a row",
                    setting_.program.launcher, first, rank, trial.resources.ranks_per_node));
  }
  for (int other = 0; other < ranks_; other += trial.resources.ranks_per_node) {
    if (agents_->hello(other).value().host != host) continue;
    if (other / trial.resources.ranks_per_node == node) order.slot = order.slots + order.local_rank;
    order.slots += trial.resources.ranks_per_node;
  }

  order.variables = {{"RANK", std::to_string(rank)},
                     {"LOCAL_RANK", std::to_string(order.local_rank)},
                     {"WORLD_SIZE", std::to_string(ranks_)},
                     {"LOCAL_WORLD_SIZE", std::to_string(trial.resources.ranks_per_node)},
                     {"NODE_RANK", std::to_string(node)},
                     {"GROUP_RANK", std::to_string(node)}};
  // torchrun's ranks meet at a store that it keeps itself.
  if (setting_.program.launcher != launcher::kTorchrun) {
    const Hello& master = agents_->hello(0).value();
    order.variables["MASTER_ADDR"] = trial.resources.nodes > 1 ? master.host : "127.0.0.1";
    order.variables["MASTER_PORT"] = std::to_string(master.free_port);
  }
  const Environment& environment = setting_.program.environment;
  Strings numbers;
  for (int device = 0; device < launch.gpus; ++device) numbers.push_back(std::to_string(device));
  const auto devices = environment.find("CUDA_VISIBLE_DEVICES");
  // Cards that are named by UUID are on the first node alone.
  const bool applies = devices != environment.end() && (node == 0 || !contains(devices->second, "GPU-"));
  order.devices = applies ? devices->second : join(numbers, ",");
  const auto& cpu_map = setting_.work.ranks.value().cpu_map;
  if (launch.gpus >= trial.resources.ranks_per_node && launch.gpus <= std::ssize(cpu_map)) {
    order.near_cpus.resize(trial.resources.ranks_per_node);
    for (int gpu = 0; gpu < launch.gpus; ++gpu)
      std::ranges::copy(
          cpu_map[gpu],
          std::back_inserter(order.near_cpus[gpu * trial.resources.ranks_per_node / launch.gpus]));
  }
  if (order.local_rank == 0) order.evicted = with_data_folder(setting_.evicted, setting_.data_folder(node));
  return order;
}

void RankProcesses::give_orders() {
  std::vector<RankOrder> orders;
  orders.reserve(ranks_);
  for (int rank = 0; rank < ranks_; ++rank)
    orders.push_back(order_for(rank, launches_[rank / setting_.trial.resources.ranks_per_node]));
  for (int rank = 0; rank < ranks_; ++rank) agents_->send(rank, "rank", orders[rank]);
  has_given_orders_ = true;
}

void RankProcesses::listen(double seconds) {
  std::vector<AgentPool::Message> messages = agents_->receive(seconds);
  for (int rank = 0; rank < ranks_ && !has_given_orders_; ++rank) {
    if (const auto& hello = agents_->hello(rank)) nodes_[rank] = hello->node;
  }
  for (auto& [rank, kind, body] : messages) {
    if (kind == "events") events_.emplace_back(rank, std::move(body.get_ref<std::string&>()));
    if (kind == "exit") exits_.push_back(body);
    if (kind == "usage") usages_.push_back(body);
    if (kind == "usage" || kind == "lost") dismissed_.insert(rank);
    if (kind == "lost" && std::ranges::count(exits_, rank, &Exit::rank) == 0)
      exits_.push_back({.rank = rank, .signal = SIGKILL, .was_lost = true});
    if (kind == "out_of_memory" && !lack_of_memory_)
      lack_of_memory_ = {TrialState::kOutOfMemory,
                         fmt::format("{}: {}", name_of_rank(rank, *this), plain_text(body))};
  }
}

bool RankProcesses::wait_for(double seconds) {
  const double deadline = steady_time() + seconds;
  do {
    if (has_given_orders_) sleep_for(std::min(seconds, kGatheringTime));
    listen(deadline - steady_time());
    if (!has_given_orders_ && agents_->is_complete()) give_orders();
  } while (!have_all_ended() && steady_time() < deadline);
  return have_all_ended();
}

bool RankProcesses::pass_events(JobEvents& events) {
  for (const auto& [rank, lines] : std::exchange(events_, {})) events.take(rank, lines);
  return false;
}

void RankProcesses::terminate(double grace) {
  if (!has_given_orders_) return;
  agents_->send_to_all("terminate", grace);
  const double deadline = steady_time() + grace + kAgentPatience;
  while (!have_all_ended() && steady_time() < deadline) listen(deadline - steady_time());
  for (int rank = 0; rank < ranks_; ++rank) {
    if (std::ranges::count(exits_, rank, &Exit::rank) > 0) continue;
    exits_.push_back({.rank = rank, .signal = SIGKILL, .was_ended = true, .was_frozen = true});
    dismissed_.insert(rank);
  }
}

std::vector<Usage> RankProcesses::dismiss(const Window& measured) {
  for (const Exit& exit : exits_) {
    if (exit.code == kCannotStart) dismissed_.insert(exit.rank);
  }
  const double now = steady_time();
  // The nodes' clocks have nothing in common.
  agents_->send_to_all("dismiss", {now - measured.begin, now - measured.end});
  while (has_given_orders_ && std::ssize(dismissed_) < ranks_ && steady_time() < now + kAgentPatience)
    listen(1);
  agents_.reset();
  std::ranges::sort(usages_, {}, &Usage::rank);
  return std::move(usages_);
}

}  // namespace trawl::runner
