#include "worker/train/runner_link.h"

#include <cerrno>
#include <chrono>
#include <fstream>
#include <system_error>
#include <utility>

namespace trawl::worker {
namespace {

constexpr std::chrono::milliseconds kPeriod{25};

}  // namespace

RunnerLink::RunnerLink(const std::string& events_path, std::string stop_path)
    : events_path_(events_path.empty() ? "standard output" : events_path),
      stop_path_(std::move(stop_path)),
      events_(events_path.empty() ? stdout : std::fopen(events_path.c_str(), "ae"),
              events_path.empty() ? std::fflush : std::fclose) {
  if (!events_) throw std::system_error(errno, std::generic_category(), "cannot open " + events_path_);
  read_stop_file();
  thread_ = std::thread([this] { serve(); });
}

RunnerLink::~RunnerLink() {
  {
    const std::lock_guard lock(queue_mutex_);
    closing_ = true;
  }
  closed_.notify_one();
  thread_.join();
  write_queued();
}

void RunnerLink::send(std::string_view lines) {
  throw_if_write_failed();
  const std::lock_guard lock(queue_mutex_);
  queued_ += lines;
}

void RunnerLink::flush() {
  write_queued();
  throw_if_write_failed();
}

void RunnerLink::serve() {
  std::unique_lock lock(queue_mutex_);
  while (!closed_.wait_for(lock, kPeriod, [this] { return closing_; })) {
    lock.unlock();
    write_queued();
    read_stop_file();
    lock.lock();
  }
}

void RunnerLink::write_queued() {
  const std::lock_guard write_lock(write_mutex_);
  writing_.clear();
  {
    const std::lock_guard queue_lock(queue_mutex_);
    writing_.swap(queued_);
  }
  if (std::fwrite(writing_.data(), 1, writing_.size(), events_.get()) < writing_.size() ||
      std::fflush(events_.get()) != 0) {
    write_error_ = errno;
  }
}

// A file that is absent, or still empty, is looked at again next time.
void RunnerLink::read_stop_file() {
  if (std::uint64_t step = 0; std::ifstream(stop_path_) >> step) stop_step_ = step;
}

void RunnerLink::throw_if_write_failed() const {
  if (const int error = write_error_; error != 0) {
    throw std::system_error(error, std::generic_category(), "cannot write events to " + events_path_);
  }
}

}  // namespace trawl::worker
