#include "worker/data/sets/npy_file.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <string_view>

namespace trawl::worker::data {
namespace {

// IEEE 754's 16-bit format, which C++20 has no type for.
struct Half {
  std::uint16_t bits;

  explicit operator float() const {
    const std::uint32_t sign = (bits & 0x8000U) << 16;
    const std::uint32_t shifted = (bits & 0x7FFFU) << 13;
    if ((bits & 0x7C00) == 0x7C00) return std::bit_cast<float>(sign | 0x7F800000U | shifted);
    // The factor makes up the difference between the two exponents' biases.
    return std::bit_cast<float>(sign | shifted) * 0x1p112F;
  }
};

template <typename Stored, bool kSwapped>
void convert_to_floats(const std::uint8_t* start, NpyAxis axis, float* output) {
  const auto convert = [&](std::int64_t stride) {
    for (std::int64_t i = 0; i < axis.length; ++i) {
      std::array<std::uint8_t, sizeof(Stored)> bytes{};
      std::memcpy(bytes.data(), start + i * stride, bytes.size());
      if constexpr (kSwapped) std::ranges::reverse(bytes);
      output[i] = static_cast<float>(std::bit_cast<Stored>(bytes));
    }
  };
  // A constant stride lets the compiler vectorise.
  if (!kSwapped && axis.stride == sizeof(Stored)) return convert(sizeof(Stored));
  convert(axis.stride);
}

struct NpyType {
  std::string_view code;
  std::int64_t bytes;
  NpyConverter little_endian;
  NpyConverter big_endian;
};

template <typename Stored>
constexpr NpyType npy_type(std::string_view code) {
  return {code, sizeof(Stored), convert_to_floats<Stored, false>, convert_to_floats<Stored, true>};
}

constexpr std::array kNpyTypes = {
    npy_type<Half>("f2"),          npy_type<float>("f4"),         npy_type<double>("f8"),
    npy_type<std::int8_t>("i1"),   npy_type<std::int16_t>("i2"),  npy_type<std::int32_t>("i4"),
    npy_type<std::int64_t>("i8"),  npy_type<std::uint8_t>("u1"),  npy_type<std::uint16_t>("u2"),
    npy_type<std::uint32_t>("u4"), npy_type<std::uint64_t>("u8"), npy_type<std::uint8_t>("b1")};

// The Python dictionary that follows the magic word, the version and the dictionary's length.
std::string_view npy_dictionary(std::string_view file) {
  if (file.starts_with("PK"))
    throw CorruptData("it is an .npz archive; unzip it, or save each array with numpy.save");
  if (!file.starts_with("\x93NUMPY")) throw CorruptData("it is not an .npy file; write it with numpy.save");
  constexpr std::size_t kLengthAt = 8;
  if (file.size() < kLengthAt + 4) throw CorruptData("it is truncated inside its header");
  const int version = static_cast<unsigned char>(file[6]);
  if (version < 1 || version > 3) {
    throw CorruptData("it has format version " + std::to_string(version) + ", and only 1 to 3 are supported");
  }
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, &file[kLengthAt], length_bytes);
  if (length > kMostNpyHeaderBytes) throw CorruptData("its header is longer than the limit of 64 KiB");
  if (kLengthAt + length_bytes + length > file.size()) throw CorruptData("it is truncated inside its header");
  return file.substr(kLengthAt + length_bytes, length);
}

// From the start of the key's value to the end of the dictionary.
std::string_view npy_value(std::string_view dictionary, std::string_view key) {
  const std::size_t colon = dictionary.find(':', dictionary.find(key));
  const std::size_t start =
      colon == std::string_view::npos ? colon : dictionary.find_first_not_of(' ', colon + 1);
  if (start == std::string_view::npos) throw CorruptData("its header has no " + std::string(key));
  return dictionary.substr(start);
}

std::vector<NpyAxis> parse_npy_shape(std::string_view text) {
  const std::size_t close = text.find(')');
  if (!text.starts_with('(') || close == std::string_view::npos)
    throw CorruptData("its header has a damaged shape");
  std::vector<NpyAxis> axes;
  const char* const end = text.data() + close;
  for (const char* at = text.data() + 1; at < end;) {
    // Python 2 ended long integers with L.
    if (*at == ',' || *at == ' ' || *at == 'L') {
      ++at;
      continue;
    }
    const auto [next, error] = std::from_chars(at, end, axes.emplace_back().length);
    if (error != std::errc() || axes.back().length < 0) throw CorruptData("its header has a damaged shape");
    if (axes.back().length == 0) throw CorruptData("it holds no values");
    at = next;
  }
  return axes;
}

}  // namespace

NpyFile::NpyFile(const std::string& path, bool random_access) : file_(path, random_access) {
  const std::string_view file(reinterpret_cast<const char*>(file_.bytes().data()), file_.bytes().size());
  const std::string_view dictionary = npy_dictionary(file);
  const std::size_t header_bytes = dictionary.data() + dictionary.size() - file.data();
  values_ = file_.bytes().data() + header_bytes;

  // A quote, the byte order, the type's code and a quote.
  const std::string_view quoted = npy_value(dictionary, "descr");
  const std::string_view descr = quoted.substr(1, quoted.find(quoted.front(), 1) - 1);
  const auto* type = std::ranges::find(kNpyTypes, descr.substr(descr.empty() ? 0 : 1), &NpyType::code);
  if (type == kNpyTypes.end()) {
    throw CorruptData(
        (quoted.starts_with('[') ? "it holds records" : "its dtype is " + std::string(descr.substr(0, 16))) +
        "; save a plain array of real numbers, such as array.astype('float32')");
  }
  converter_ = descr.starts_with('>') ? type->big_endian : type->little_endian;
  holds_integers_ = !type->code.starts_with('f');

  axes_ = parse_npy_shape(npy_value(dictionary, "shape"));
  const bool first_axis_is_fastest = npy_value(dictionary, "fortran_order").starts_with("True");
  std::int64_t bytes = type->bytes;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    NpyAxis& axis = axes_[first_axis_is_fastest ? i : axes_.size() - 1 - i];
    axis.stride = bytes;
    if (__builtin_mul_overflow(bytes, axis.length, &bytes))
      throw CorruptData("its header has a damaged shape");
  }
  const std::uint64_t held = file.size() - header_bytes;
  if (held != static_cast<std::uint64_t>(bytes)) {
    throw CorruptData("its shape " + shape() + " needs " + std::to_string(bytes) + " bytes and it holds " +
                      std::to_string(held) + "; copy it again, or save one array to a file");
  }
}

std::string NpyFile::shape() const {
  std::string text = "(";
  for (const NpyAxis& axis : axes_) text += (text.size() > 1 ? ", " : "") + std::to_string(axis.length);
  return text + (axes_.size() == 1 ? ",)" : ")");
}

}  // namespace trawl::worker::data
