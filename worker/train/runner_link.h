// The worker's two files in the trial protocol: events go out through one, and the stop comes in through the
// other.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace trawl::worker {

// A thread does the file work on a timer, so a step pays no system call, and a long step delays no event.
class RunnerLink {
 public:
  // Without `events_path`, events go to standard output; without `stop_path`, no stop comes.
  RunnerLink(const std::string& events_path, std::string stop_path);
  ~RunnerLink();

  // Queues whole lines. Throws if earlier ones could not be written.
  void send(std::string_view lines);
  // Writes what is queued now, or throws.
  void flush();

  // The number of steps to stop at: the largest value until the stop file names one.
  std::uint64_t stop_step() const { return stop_step_; }

 private:
  void serve();
  void write_queued();
  void read_stop_file();
  void throw_if_write_failed() const;

  std::string events_path_;
  std::string stop_path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> events_;
  std::atomic<int> write_error_ = 0;
  std::atomic<std::uint64_t> stop_step_ = std::numeric_limits<std::uint64_t>::max();

  // Held while writing, so that lines keep their order; `send` never waits for it.
  std::mutex write_mutex_;
  std::string writing_;

  std::mutex queue_mutex_;
  std::string queued_;
  bool closing_ = false;
  std::condition_variable closed_;
  std::thread thread_;
};

}  // namespace trawl::worker
