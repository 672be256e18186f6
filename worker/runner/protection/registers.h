// The registers of a thread that has stopped in a system call. Only this file knows the CPU's architecture.
#pragma once

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <array>
#include <cstdint>

#include "worker/runner/protection/errors.h"

namespace trawl::protection {

class Registers {
 public:
  explicit Registers(pid_t thread) : thread_(thread) { transfer(PTRACE_GETREGSET, NT_PRSTATUS, values_); }

#if defined(__x86_64__)
  long number() const { return static_cast<long>(values_.orig_rax); }
  void set_number(long number) { values_.orig_rax = number; }
  std::uint64_t argument(int position) const { return values_.*kArguments[position]; }
  void set_argument(int position, std::uint64_t value) { values_.*kArguments[position] = value; }
  long result() const { return static_cast<long>(values_.rax); }
  void set_result(long result) { values_.rax = result; }
  // For those of a call's start: when they are stored at a call's end, the thread makes that call again.
  void rewind() {
    values_.rip -= 2;
    values_.rax = values_.orig_rax;
  }
  void store() { transfer(PTRACE_SETREGSET, NT_PRSTATUS, values_); }
#elif defined(__aarch64__)
  long number() const { return static_cast<long>(values_.regs[8]); }
  void set_number(long number) { new_number_ = static_cast<int>(number); }
  std::uint64_t argument(int position) const { return values_.regs[position]; }
  void set_argument(int position, std::uint64_t value) { values_.regs[position] = value; }
  long result() const { return static_cast<long>(values_.regs[0]); }
  void set_result(long result) { values_.regs[0] = result; }
  void rewind() { values_.pc -= 4; }
  void store() {
    transfer(PTRACE_SETREGSET, NT_PRSTATUS, values_);
    if (new_number_ != 0) transfer(PTRACE_SETREGSET, NT_ARM_SYSTEM_CALL, new_number_);
  }
#else
#error "trawl protects trials on x86-64 and Arm only"
#endif

 private:
  template <typename Values>
  void transfer(__ptrace_request request, long set, Values& values) const {
    iovec buffer{&values, sizeof values};
    checked(::ptrace(request, thread_, set, &buffer));
  }

#if defined(__x86_64__)
  static constexpr std::array kArguments = {&user_regs_struct::rdi, &user_regs_struct::rsi,
                                            &user_regs_struct::rdx, &user_regs_struct::r10,
                                            &user_regs_struct::r8,  &user_regs_struct::r9};
#else
  int new_number_ = 0;
#endif
  pid_t thread_;
  user_regs_struct values_{};
};

}  // namespace trawl::protection
