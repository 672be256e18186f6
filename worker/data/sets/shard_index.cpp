#include "worker/data/sets/shard_index.h"

#include <array>
#include <charconv>
#include <optional>
#include <unordered_map>

#include "worker/data/sets/image_source.h"
#include "worker/data/sets/tar_walker.h"

namespace trawl::worker::data {
namespace {

void refuse_compressed_shard(const std::string& path) {
  constexpr std::array<std::string_view, 4> kSignatures = {"\x1F\x8B\x08",
                                                           "\xFD"
                                                           "7zXZ",
                                                           "\x28\xB5\x2F\xFD", "BZh91AY"};
  const InputFile file(path);
  std::string start(std::min<std::uint64_t>(8, file.size()), '\0');
  file.read(0, {reinterpret_cast<std::uint8_t*>(start.data()), start.size()});
  for (const std::string_view signature : kSignatures) {
    if (!start.starts_with(signature)) continue;
    throw std::runtime_error(path +
                             " is compressed, so its images cannot be read by position; "
                             "decompress each shard to a plain .tar");
  }
}

std::optional<int> parse_label(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  constexpr std::string_view kBlank = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(kBlank) + 1);
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(kBlank)));
  int label = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), label).ptr;
  if (end != text.data() + text.size() || label < 0 || label >= builtin::kMostClasses) return {};
  return label;
}

class ShardIndexer {
 public:
  explicit ShardIndexer(ShardIndex& index) : index_(index), tar_(index.path) {}

  void run() {
    try {
      while (std::optional<TarMember> member = tar_.next()) add(*member);
    } catch (const CorruptData&) {
      // A sample that the damage cut in two is not a second fault.
      if (sample_.image && sample_.label) finish_sample();
      throw;
    }
    finish_sample();
  }

 private:
  struct Sample {
    std::string key;
    std::optional<TarMember> image;
    std::optional<TarMember> undecodable_image;
    bool has_label_file = false;
    std::optional<int> label;
  };

  void add(TarMember& member) {
    const std::size_t base = member.name.rfind('/') + 1;
    const std::size_t dot = member.name.find('.', base);
    // Hidden files, such as the "._" ones of macOS, and files with no extension belong to no sample.
    if (dot == base || dot == std::string::npos) return;
    if (const std::string key = member.name.substr(0, dot); key != sample_.key) {
      finish_sample();
      sample_ = {key};
    }
    follow_link(member);
    const ImageName kind = classify_image_name(member.name);
    if (kind == ImageName::kDecodable && !sample_.image) sample_.image = member;
    if (kind == ImageName::kUndecodable) sample_.undecodable_image = member;
    if (extension_of(member.name) == "cls") {
      constexpr std::uint64_t kMostLabelBytes = 64;
      sample_.has_label_file = true;
      if (member.bytes <= kMostLabelBytes)
        sample_.label = parse_label(tar_.read(member.offset, member.bytes));
    }
  }

  // tar stores a file once, however many names it has.
  void follow_link(TarMember& member) {
    if (const auto found = places_.find(member.same_as); found != places_.end()) {
      std::tie(member.offset, member.bytes) = found->second;
    }
    places_[member.name] = {member.offset, member.bytes};
  }

  void finish_sample() {
    if (sample_.image && sample_.label) {
      index_.samples.push_back({sample_.image->offset, sample_.image->bytes, *sample_.label});
      index_.names.add(sample_.image->name);
    } else if (sample_.undecodable_image && !sample_.image) {
      const std::string& name = sample_.undecodable_image->name;
      refuse_undecodable(name, name_in_shard(index_.path, name));
    } else if (sample_.image || sample_.has_label_file) {
      const char* cause = !sample_.image ? "no JPEG or PNG file lies next to its .cls file"
                          : sample_.has_label_file
                              ? "its .cls file does not hold a class number from 0 to 16777215"
                              : "no .cls file with its class number lies next to its image";
      index_.corrupt.push_back({name_in_shard(index_.path, sample_.key), cause});
    }
  }

  ShardIndex& index_;
  TarWalker tar_;
  Sample sample_;
  std::unordered_map<std::string, std::pair<std::uint64_t, std::uint64_t>> places_;
};

}  // namespace

ShardIndex index_shard(const std::string& path) {
  ShardIndex index{path};
  try {
    refuse_compressed_shard(path);
    ShardIndexer(index).run();
  } catch (const CorruptData& error) {
    index.corrupt.push_back({path, error.what()});
  }
  return index;
}

std::string name_in_shard(const std::string& path, std::string_view member) {
  return path + ":" + std::string(member);
}

}  // namespace trawl::worker::data
