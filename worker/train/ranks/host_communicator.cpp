#include "worker/train/ranks/host_communicator.h"

#include <ATen/ATen.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "worker/base/first_line.h"

namespace trawl::worker {
namespace {

class HostCommunicator : public Communicator {
 public:
  explicit HostCommunicator(std::function<void(const at::Tensor&)> allreduce)
      : allreduce_(std::move(allreduce)), thread_([this] { serve(); }) {}

  ~HostCommunicator() override {
    {
      const std::lock_guard lock(mutex_);
      leaving_ = true;
    }
    queued_.notify_one();
    thread_.join();
  }

  void start_sum(const at::Tensor& tensor) override { enqueue({tensor, true}); }

  void end_round() override {
    const auto lock = wait_until_idle();
    rounds_.push_back(std::exchange(finished_, {}));
  }

  std::vector<Transfer> take_round() override {
    std::vector<Transfer> round = std::move(rounds_.front());
    rounds_.pop_front();
    return round;
  }

  std::vector<double> sum_numbers(std::vector<double> numbers) override {
    enqueue({at::from_blob(numbers.data(), {std::ssize(numbers)}, at::kDouble), false});
    wait_until_idle();
    return numbers;
  }

 private:
  struct Sum {
    at::Tensor tensor;
    bool in_round;
  };

  void enqueue(Sum sum) {
    {
      const std::lock_guard lock(mutex_);
      waiting_.push_back(std::move(sum));
    }
    queued_.notify_one();
  }

  std::unique_lock<std::mutex> wait_until_idle() {
    std::unique_lock lock(mutex_);
    idle_.wait(lock, [this] { return waiting_.empty() || failure_; });
    if (failure_) throw PeerLost("the exchange with the other ranks failed: " + *failure_);
    return lock;
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (!failure_) {
      queued_.wait(lock, [this] { return leaving_ || !waiting_.empty(); });
      if (waiting_.empty()) return;
      const Sum sum = waiting_.front();
      lock.unlock();
      const auto start = std::chrono::steady_clock::now();
      std::optional<std::string> failure = failure_of(sum.tensor);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      lock.lock();
      failure_ = std::move(failure);
      if (sum.in_round) finished_.push_back({static_cast<std::int64_t>(sum.tensor.nbytes()), taken.count()});
      waiting_.pop_front();
      if (waiting_.empty() || failure_) idle_.notify_one();
    }
  }

  std::optional<std::string> failure_of(const at::Tensor& tensor) const {
    try {
      allreduce_(tensor);
      return std::nullopt;
    } catch (const std::exception& error) {
      return first_line_of(error);
    }
  }

  std::function<void(const at::Tensor&)> allreduce_;
  std::deque<std::vector<Transfer>> rounds_;

  std::mutex mutex_;
  std::condition_variable queued_;
  std::condition_variable idle_;
  // The first is under way.
  std::deque<Sum> waiting_;
  std::vector<Transfer> finished_;
  std::optional<std::string> failure_;
  bool leaving_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Communicator> make_host_communicator(std::function<void(const at::Tensor&)> allreduce) {
  return std::make_unique<HostCommunicator>(std::move(allreduce));
}

}  // namespace trawl::worker
