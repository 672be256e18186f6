#include "worker/data/loading/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <new>
#include <system_error>

namespace trawl::worker::data {
namespace {

// A shortage is no fault of the file, and must not get it skipped.
[[noreturn]] void throw_file_error(int error) {
  const std::string message = std::generic_category().message(error);
  if (error == ENOMEM) throw std::bad_alloc();
  if (error == EMFILE || error == ENFILE) {
    throw std::runtime_error("cannot open the data: " + message + "; lower num_workers or raise `ulimit -n`");
  }
  throw CorruptData(message);
}

}  // namespace

// Opening a pipe would wait for a writer, without O_NONBLOCK.
InputFile::InputFile(const std::string& path)
    : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) throw_file_error(errno);
  struct stat status {};
  const int error = fstat(descriptor_, &status) == 0 ? 0 : errno;
  if (error != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    if (error != 0) throw_file_error(error);
    throw CorruptData(S_ISDIR(status.st_mode) ? "it is a folder, not a file" : "it is not a regular file");
  }
  // Some network file systems honour the flag for regular files too.
  fcntl(descriptor_, F_SETFL, 0);
  size_ = status.st_size;
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read(std::uint64_t offset, std::span<std::uint8_t> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw_file_error(errno);
    if (count == 0) throw CorruptData("it is truncated at byte " + std::to_string(offset));
    offset += count;
    bytes = bytes.subspan(count);
  }
}

MappedFile::MappedFile(const std::string& path, bool random_access) {
  const InputFile file(path);
  if (file.size() == 0) throw CorruptData("it is empty");
  void* start = mmap(nullptr, file.size(), PROT_READ, MAP_SHARED, file.descriptor(), 0);
  if (start == MAP_FAILED) throw_file_error(errno);
  if (random_access) madvise(start, file.size(), MADV_RANDOM);
  bytes_ = {static_cast<const std::uint8_t*>(start), file.size()};
}

MappedFile::~MappedFile() { munmap(const_cast<std::uint8_t*>(bytes_.data()), bytes_.size()); }

void MappedFile::fetch(std::span<const std::uint8_t> part) {
  static const std::size_t page = sysconf(_SC_PAGESIZE);
  const std::size_t lead = reinterpret_cast<std::uintptr_t>(part.data()) % page;
  const std::uint8_t* start = part.data() - lead;
  const std::size_t bytes = part.size() + lead;
  // Faults would ask for one page at a time. Linux cuts a request down to the device's read-ahead.
  constexpr std::size_t kRequestBytes = 1 << 17;
  for (std::size_t at = 0; at + 2 * page < bytes; at += kRequestBytes) {
    madvise(const_cast<std::uint8_t*>(start + at), std::min(kRequestBytes, bytes - at), MADV_WILLNEED);
  }
  for (std::size_t at = 0; at < bytes; at += page) {
    [[maybe_unused]] const std::uint8_t touched = static_cast<const volatile std::uint8_t*>(start)[at];
  }
}

}  // namespace trawl::worker::data
