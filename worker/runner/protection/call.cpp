#include "worker/runner/protection/call.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <cstring>

namespace trawl::protection {
namespace {

constexpr long kSkipCall = -1;
constexpr std::size_t kSmallestBuffer = 16384;
// A read of this much, from a multiple of it, never crosses into a page that is not mapped.
constexpr std::size_t kPiece = 512;
// The kernel's own limits for exec are lower.
constexpr std::size_t kLongestText = 1 << 20;
constexpr std::size_t kMostTexts = 1 << 20;

iovec in_other_process(std::uint64_t address, std::size_t size) {
  return {reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

void Thread::end_call() {
  if (!original) return;
  Registers registers = *original;
  original.reset();
  const long outcome = Registers(id).result();
  if (!is_allocating) {
    registers.set_result(result.value_or(outcome));
  } else if (outcome < 0) {
    buffer_size = 0;
    registers.set_result(outcome);
  } else {
    buffer = outcome;
    registers.rewind();
  }
  registers.store();
}

std::string Call::read_at(std::uint64_t address, std::size_t size) const {
  std::string bytes(size, '\0');
  const iovec here{bytes.data(), size}, there = in_other_process(address, size);
  if (checked(::process_vm_readv(thread_.id, &here, 1, &there, 1, 0)) != std::ssize(bytes)) fail_with(EFAULT);
  return bytes;
}

void Call::write_at(std::uint64_t address, const std::string& bytes) const {
  const iovec here{const_cast<char*>(bytes.data()), bytes.size()},
      there = in_other_process(address, bytes.size());
  if (checked(::process_vm_writev(thread_.id, &here, 1, &there, 1, 0)) != std::ssize(bytes))
    fail_with(EFAULT);
}

std::string Call::bytes(int position, std::size_t size) const { return read_at(argument(position), size); }

std::string Call::text_at(std::uint64_t address) const {
  std::string text;
  while (text.size() < kLongestText) {
    const std::uint64_t next = address + text.size();
    const std::string piece = read_at(next, kPiece - next % kPiece);
    const std::size_t end = piece.find('\0');
    text.append(piece, 0, end);
    if (end != std::string::npos) return text;
  }
  fail_with(E2BIG);
}

Strings Call::texts(int position) const {
  Strings texts;
  for (std::uint64_t address = argument(position); address != 0; address += sizeof address) {
    std::uint64_t pointer = 0;
    std::memcpy(&pointer, read_at(address, sizeof pointer).data(), sizeof pointer);
    if (pointer == 0) break;
    if (texts.size() == kMostTexts) fail_with(E2BIG);
    texts.push_back(text_at(pointer));
  }
  return texts;
}

void Call::set_argument(int position, std::uint64_t value) {
  changed_.set_argument(position, value);
  is_changed_ = true;
}

void Call::answer_after(long other_call, long result) {
  changed_.set_number(other_call);
  is_changed_ = is_replaced_ = true;
  result_ = result;
}

std::string Call::lay_out_new_values() {
  std::string memory;
  const auto place = [&](std::string_view bytes) {
    const std::uint64_t address = thread_.buffer + memory.size();
    memory.append(bytes).append(sizeof address - bytes.size() % sizeof address, '\0');
    return address;
  };
  for (const auto& [position, bytes] : new_bytes_) set_argument(position, place(bytes));
  for (const auto& [position, texts] : new_lists_) {
    std::vector<std::uint64_t> pointers(texts.size());
    std::ranges::transform(texts, pointers.begin(), place);
    // The padding is the null pointer that ends the list.
    set_argument(position, place({reinterpret_cast<const char*>(pointers.data()),
                                  pointers.size() * sizeof pointers[0]}));
  }
  return memory;
}

bool Call::commit() {
  if (result_ && !is_replaced_) {
    Registers skipped = original_;
    skipped.set_number(kSkipCall);
    skipped.set_result(*result_);
    skipped.store();
    return false;
  }
  const std::string memory = lay_out_new_values();
  if (!is_changed_) return false;
  thread_.is_allocating = memory.size() > thread_.buffer_size;
  if (thread_.is_allocating) {
    thread_.buffer_size = std::max(kSmallestBuffer, memory.size());
    changed_.set_number(SYS_mmap);
    int position = 0;
    for (const std::uint64_t value : std::initializer_list<std::uint64_t>{
             0, thread_.buffer_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~0UL, 0})
      changed_.set_argument(position++, value);
  } else if (!memory.empty()) {
    write_at(thread_.buffer, memory);
  }
  changed_.store();
  thread_.original = original_;
  thread_.result = result_;
  return true;
}

}  // namespace trawl::protection
