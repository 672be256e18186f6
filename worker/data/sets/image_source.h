// A collection of labelled image files, wherever they are kept.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "worker/data/images/image.h"
#include "worker/data/loading/corruption.h"
#include "worker/data/loading/input_file.h"

namespace trawl::worker::data {

inline constexpr std::uint64_t kMostImageFileBytes = std::uint64_t{1} << 28;

// One thread's means of reading. It keeps the last file open, because the next image is often in it too.
class ImageFetcher {
 public:
  // The results last until the next call. Both throw CorruptData.
  Bytes whole_file(const std::string& path);
  Bytes part_of_file(const std::string& path, std::uint64_t offset, std::uint64_t bytes);

 private:
  Bytes read(const InputFile& file, std::uint64_t offset, std::uint64_t bytes);

  std::string open_path_;
  std::unique_ptr<InputFile> open_file_;
  std::vector<std::uint8_t> buffer_;
};

// Never empty.
class ImageSource {
 public:
  virtual ~ImageSource() = default;

  virtual std::uint64_t size() const = 0;
  virtual int classes() const = 0;
  virtual int label_of(std::uint64_t index) const = 0;
  virtual std::string name_of(std::uint64_t index) const = 0;
  virtual Bytes fetch(std::uint64_t index, ImageFetcher& fetcher) const = 0;
};

using ImageSourceOpener = std::unique_ptr<ImageSource> (*)(const std::string& path,
                                                           CorruptionLog& corruption);

// What a file's name promises.
enum class ImageName { kNoImage, kDecodable, kUndecodable };
ImageName classify_image_name(std::string_view name);
// For a name that is kUndecodable. Leaving such files out would quietly measure another data set.
[[noreturn]] void refuse_undecodable(std::string_view name, const std::string& where);

}  // namespace trawl::worker::data
