#include "worker/data/file_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace trawl::worker {

std::span<const std::uint8_t> FileReader::read(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0)
    throw std::system_error(errno, std::generic_category());
  // Unbuffered, the whole file takes one system call.
  std::setvbuf(file.get(), nullptr, _IONBF, 0);
  buffer_.resize(std::max<std::size_t>(buffer_.size(), status.st_size));
  const std::size_t bytes = std::fread(buffer_.data(), 1, status.st_size, file.get());
  if (std::ferror(file.get()) != 0) throw std::system_error(errno, std::generic_category());
  return {buffer_.data(), bytes};
}

}  // namespace trawl::worker
