#include "worker/data/loading/gzip_stream.h"

#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <new>
#include <system_error>

#include "worker/data/loading/input_file.h"

namespace trawl::worker::data {

GzipStream::GzipStream(const std::string& path)
    : file_(gzdopen(dup(InputFile(path).descriptor()), "rb"), gzclose) {
  if (!file_) throw std::system_error(errno, std::generic_category(), "cannot open " + path);
  constexpr unsigned kBufferBytes = 1 << 17;
  gzbuffer(file_.get(), kBufferBytes);
}

std::size_t GzipStream::read(void* bytes, std::size_t count) {
  const int got = gzread(file_.get(), bytes, count);
  // Each read makes zlib 1.3.2 forget that it met the end too early, which it may do with bytes still to
  // give.
  if (error_ == Z_OK) gzerror(file_.get(), &error_);
  if (got > 0) return got;
  if (error_ == Z_OK) return 0;
  if (error_ == Z_MEM_ERROR) throw std::bad_alloc();
  if (error_ == Z_ERRNO) throw CorruptData(std::generic_category().message(errno));
  throw CorruptData(error_ == Z_BUF_ERROR ? "its gzip stream is truncated" : "its gzip stream is damaged");
}

}  // namespace trawl::worker::data
