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
  if (got > 0) return got;
  int error = Z_OK;
  gzerror(file_.get(), &error);
  if (error == Z_OK) return 0;
  if (error == Z_MEM_ERROR) throw std::bad_alloc();
  if (error == Z_ERRNO) throw CorruptData(std::generic_category().message(errno));
  throw CorruptData(error == Z_BUF_ERROR ? "its gzip stream is truncated" : "its gzip stream is damaged");
}

}  // namespace trawl::worker::data
