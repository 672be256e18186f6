// One system call at which a thread of the trial has stopped, and what is to become of it.
#pragma once

#include <map>
#include <optional>

#include "common/text/text.h"
#include "worker/runner/protection/registers.h"

namespace trawl::protection {

// What the tracer keeps of a thread between its stops.
struct Thread {
  pid_t id = 0;
  pid_t process = 0;
  // Memory in the thread's process for arguments that the tracer replaces. Its stack will not do: Go's is
  // tiny.
  std::uint64_t buffer = 0;
  std::size_t buffer_size = 0;

  // While a changed call runs: the registers as the program set them, and what it is to get back.
  std::optional<Registers> original;
  std::optional<long> result;
  // The call that runs is the tracer's own, to get a buffer.
  bool is_allocating = false;

  // Puts the registers back, since a compiler counts on a system call to keep them.
  void end_call();
};

class Call {
 public:
  explicit Call(Thread& thread) : thread_(thread), original_(thread.id), changed_(original_) {}

  const Thread& thread() const { return thread_; }
  long number() const { return original_.number(); }
  std::uint64_t argument(int position) const { return original_.argument(position); }
  int integer(int position) const { return static_cast<int>(argument(position)); }
  // These read and write where an argument points.
  std::string bytes(int position, std::size_t size) const;
  std::string text(int position) const { return text_at(argument(position)); }
  Strings texts(int position) const;
  void write(int position, const std::string& bytes) const { write_at(argument(position), bytes); }

  void set_argument(int position, std::uint64_t value);
  // These two point an argument at a new value.
  void set_bytes(int position, std::string bytes) { new_bytes_[position] = std::move(bytes); }
  void set_texts(int position, Strings texts) { new_lists_[position] = std::move(texts); }
  bool has_new_bytes(int position) const { return new_bytes_.contains(position); }
  // The kernel is not asked.
  void answer(long result) { result_ = result; }
  // The kernel runs another call, whose result the program does not see.
  void answer_after(long other_call, long result);

  // Passes all this to the thread. True if end_call() must follow. A thread that first needs a buffer makes
  // the same call again afterwards, so whatever was done to prepare for it must bear repeating.
  bool commit();

 private:
  std::string read_at(std::uint64_t address, std::size_t size) const;
  std::string text_at(std::uint64_t address) const;
  void write_at(std::uint64_t address, const std::string& bytes) const;
  std::string lay_out_new_values();

  Thread& thread_;
  const Registers original_;
  Registers changed_;
  bool is_changed_ = false;
  bool is_replaced_ = false;
  std::optional<long> result_;
  std::map<int, std::string> new_bytes_;
  std::map<int, Strings> new_lists_;
};

}  // namespace trawl::protection
