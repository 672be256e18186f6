#include "worker/data/sets/tar_walker.h"

#include <algorithm>
#include <charconv>

namespace trawl::worker::data {
namespace {

constexpr std::uint64_t kTarBlock = 512;

std::string_view up_to_nul(std::string_view text) { return text.substr(0, text.find('\0')); }

std::optional<std::uint64_t> number_in_base(std::string_view digits, int base) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(value) : std::nullopt;
}

// The fields of a header block, at the offsets that POSIX gives for ustar.
class TarHeader {
 public:
  explicit TarHeader(std::string_view block) : block_(block) {}

  bool ends_archive() const { return block_.find_first_not_of('\0') == std::string_view::npos; }
  char type() const { return block_[156]; }
  std::optional<std::uint64_t> bytes() const { return number(124, 12); }
  std::string link() const { return std::string(up_to_nul(block_.substr(157, 100))); }

  std::string name() const {
    const std::string last(up_to_nul(block_.substr(0, 100)));
    // GNU tar has another magic word, and keeps times where the prefix would be.
    const bool has_prefix = up_to_nul(block_.substr(257, 6)) == "ustar" && block_[345] != '\0';
    return has_prefix ? std::string(up_to_nul(block_.substr(345, 155))) + "/" + last : last;
  }

  bool is_intact() const {
    constexpr std::size_t kAt = 148, kLength = 8;
    std::uint64_t sum = kLength * ' ';
    for (const char byte : block_) sum += static_cast<unsigned char>(byte);
    for (const char byte : block_.substr(kAt, kLength)) sum -= static_cast<unsigned char>(byte);
    return number(kAt, kLength) == sum;
  }

 private:
  // Octal, or big-endian binary after a byte of 0x80, which is how GNU tar writes 8 GiB and more.
  std::optional<std::uint64_t> number(std::size_t at, std::size_t length) const {
    std::string_view field = block_.substr(at, length);
    if (field.front() == '\x80') {
      std::uint64_t value = 0;
      for (const char byte : field.substr(1)) value = value << 8 | static_cast<unsigned char>(byte);
      return value;
    }
    field = up_to_nul(field.substr(std::min(field.find_first_not_of(' '), length)));
    return field.empty() ? 0 : number_in_base(field.substr(0, field.find(' ')), 8);
  }

  std::string_view block_;
};

// What extended headers say of the member that follows them.
struct TarOverrides {
  std::optional<std::string> name;
  std::optional<std::string> link;
  std::optional<std::uint64_t> bytes;
};

// Each record is "LENGTH KEY=VALUE\n", where LENGTH counts all of it.
bool read_pax_records(std::string_view records, TarOverrides& overrides) {
  while (!records.empty() && records.front() != '\0') {
    const std::size_t space = records.find(' ');
    const std::size_t equals = records.find('=');
    const std::uint64_t length = number_in_base(records.substr(0, space), 10).value_or(0);
    if (length > records.size() || equals >= length || space > equals || equals + 2 > length) return false;
    const std::string_view key = records.substr(space + 1, equals - space - 1);
    const std::string_view value = records.substr(equals + 1, length - equals - 2);
    if (key == "path") overrides.name = value;
    if (key == "linkpath") overrides.link = value;
    if (key == "size") overrides.bytes = number_in_base(value, 10);
    records.remove_prefix(length);
  }
  return true;
}

}  // namespace

std::optional<TarMember> TarWalker::next() {
  TarOverrides overrides;
  while (true) {
    const std::uint64_t start = position_;
    const auto fault = [&](const std::string& what) {
      return CorruptData(what + " at byte " + std::to_string(start));
    };
    if (start + kTarBlock > file_.size()) {
      throw start == 0 ? CorruptData("it is too short for a tar archive") : fault("it is truncated");
    }
    const TarHeader header(read(start, kTarBlock));
    if (header.ends_archive()) return std::nullopt;
    if (!header.is_intact() || !header.bytes()) {
      throw start == 0 ? CorruptData("it is not a tar archive") : fault("it has a damaged header");
    }
    const char type = header.type();
    const bool extends = type == 'x' || type == 'L' || type == 'K';
    // Links, devices and folders have no bytes, whatever size they state.
    const bool has_bytes = type < '1' || type > '6';
    TarMember member{overrides.name.value_or(header.name()), start + kTarBlock, header.bytes().value_or(0)};
    if (!extends) member.bytes = has_bytes ? overrides.bytes.value_or(member.bytes) : 0;
    if (type == '1') member.same_as = overrides.link.value_or(header.link());
    if (extends && member.bytes > kMostTarHeaderBytes) throw fault("it has an extended header of over 1 MiB");
    if (member.bytes > file_.size() - member.offset) throw fault("it is truncated in the member");
    position_ = member.offset + (member.bytes + kTarBlock - 1) / kTarBlock * kTarBlock;

    if (type == '0' || type == '\0' || type == '7' || type == '1') return member;
    if (!extends) {
      overrides = {};
    } else if (const std::string_view text = read(member.offset, member.bytes); type != 'x') {
      (type == 'L' ? overrides.name : overrides.link) = up_to_nul(text);
    } else if (!read_pax_records(text, overrides)) {
      throw fault("it has a damaged pax header");
    }
  }
}

std::string_view TarWalker::read(std::uint64_t offset, std::uint64_t bytes) {
  // Enough for a label and the next image's headers, as Python's tarfile writes them.
  constexpr std::uint64_t kReadAhead = 8 * kTarBlock;
  if (offset < window_offset_ || offset + bytes > window_offset_ + window_.size()) {
    window_.resize(std::max(bytes, std::min(kReadAhead, file_.size() - offset)));
    window_offset_ = offset;
    file_.read(offset, window_);
  }
  return {reinterpret_cast<const char*>(window_.data()) + (offset - window_offset_), bytes};
}

}  // namespace trawl::worker::data
