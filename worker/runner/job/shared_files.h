// What an attempt writes to the store. A full or failing file system holds the runner up, and loses nothing.
#pragma once

#include "common/records/job_folder.h"
#include "common/records/journal.h"

namespace trawl::runner {

// Repeats `write` until it does not throw. Throws if the job ends, or the steady clock reaches `deadline`,
// first.
void persist(double deadline, const std::function<void()>& write);

class SharedFiles {
 public:
  SharedFiles(const JobFolder& folder, int attempt, double deadline);

  // Programs print here, on the node, where the store can neither slow nor fail them.
  File& node_log() { return node_log_; }
  const fs::path& scratch() const { return scratch_.path(); }

  // It, and everything printed so far, is on its way to the store when this returns.
  void record(const Json& record);
  void make_durable();
  // Passes on what it can, without waiting for a fault to clear.
  void tick();
  // Drops what was printed past that size, unless it has been passed on.
  void cut_log(std::int64_t size);

 private:
  void pass_on(std::int64_t log_end);

  double deadline_;
  TemporaryFolder scratch_;
  File node_log_;
  std::optional<JournalWriter> journal_;
  std::optional<File> log_;
  std::int64_t log_bytes_read_ = 0;
  std::string log_unwritten_;
  double next_sync_ = 0;
};

}  // namespace trawl::runner
