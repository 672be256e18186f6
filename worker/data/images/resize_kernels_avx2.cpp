// Only the marked functions are compiled for AVX2: a flag on the whole file could leak it into inline
// functions that other files share.
#include "worker/data/images/resize_kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>

#include <algorithm>
#include <cstring>

#define TRAWL_AVX2 __attribute__((target("avx2,fma")))

namespace trawl::worker::data {
namespace avx2 {
namespace {

constexpr int kVectorBytes = 32;
// Each product loses its lowest bits, which would add up over more rows than this.
constexpr int kMostRows = 16;

TRAWL_AVX2 __m256i load(const void* bytes) { return _mm256_loadu_si256(static_cast<const __m256i*>(bytes)); }

TRAWL_AVX2 __m256i load_halves(const void* low, const void* high) {
  return _mm256_loadu2_m128i(static_cast<const __m128i*>(high), static_cast<const __m128i*>(low));
}

TRAWL_AVX2 void store(void* bytes, __m256i values) {
  _mm256_storeu_si256(static_cast<__m256i*>(bytes), values);
}

// Even and odd bytes are summed apart, each in the high half of 16 bits, so nothing is shuffled. With `kRows`
// of 0 the count is that of the weights.
template <int kRows>
TRAWL_AVX2 void blend(const std::uint8_t* top, std::ptrdiff_t row_bytes,
                      std::span<const std::int16_t> weights, int bytes, std::uint8_t* blended) {
  const int rows = kRows > 0 ? kRows : static_cast<int>(weights.size());
  __m256i factors[kRows > 0 ? kRows : kMostRows];
  for (int row = 0; row < rows; ++row) {
    factors[row] =
        _mm256_set1_epi16(static_cast<short>(std::min(0xFFFF, weights[row] << (16 - kWeightBits))));
  }
  const __m256i high_bytes = _mm256_set1_epi16(static_cast<short>(0xFF00));
  for (int at = 0; at < bytes; at += kVectorBytes) {
    __m256i even = _mm256_set1_epi16(0x80);
    __m256i odd = even;
    for (int row = 0; row < rows; ++row) {
      const __m256i values = load(top + row * row_bytes + at);
      even = _mm256_add_epi16(even, _mm256_mulhi_epu16(_mm256_slli_epi16(values, 8), factors[row]));
      odd = _mm256_add_epi16(odd, _mm256_mulhi_epu16(values & high_bytes, factors[row]));
    }
    store(blended + at, _mm256_srli_epi16(even, 8) | (odd & high_bytes));
  }
}

void blend_rows(const std::uint8_t* top, std::ptrdiff_t row_bytes, std::span<const std::int16_t> weights,
                int bytes, std::uint8_t* blended) {
  constexpr std::array kUnrolled = {blend<0>, blend<1>, blend<2>, blend<3>, blend<4>};
  const auto kernel = weights.size() < kUnrolled.size() ? kUnrolled[weights.size()]
                      : weights.size() <= kMostRows     ? blend<0>
                                                        : portable_kernels().blend_rows;
  kernel(top, row_bytes, weights, bytes, blended);
}

TRAWL_AVX2 void split_channels(const std::uint8_t* pixels, int count, PlanarRow planes) {
  const __m256i by_channel =
      _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
  for (int x = 0; x < count; x += kVectorBytes, pixels += kVectorBytes * kPixelBytes) {
    __m256i quads[4];
    for (int i = 0; i < 4; ++i) {
      quads[i] = _mm256_shuffle_epi8(load_halves(pixels + 16 * i, pixels + 64 + 16 * i), by_channel);
    }
    const __m256i red_green01 = _mm256_unpacklo_epi32(quads[0], quads[1]);
    const __m256i red_green23 = _mm256_unpacklo_epi32(quads[2], quads[3]);
    store(planes.start + x, _mm256_unpacklo_epi64(red_green01, red_green23));
    store(planes.start + planes.plane_bytes + x, _mm256_unpackhi_epi64(red_green01, red_green23));
    store(planes.start + 2 * planes.plane_bytes + x,
          _mm256_unpacklo_epi64(_mm256_unpackhi_epi32(quads[0], quads[1]),
                                _mm256_unpackhi_epi32(quads[2], quads[3])));
  }
}

// Two neighbouring pixels for each output of the block, in 16 bits each.
template <bool kWindows>
TRAWL_AVX2 __m256i load_pairs(const std::uint8_t* plane, const ColumnBlock& block) {
  if constexpr (kWindows) {
    return _mm256_shuffle_epi8(load_halves(plane + block.window[0], plane + block.window[1]),
                               load(block.shuffle.data()));
  }
  const __m256i widen =
      _mm256_broadcastsi128_si256(_mm_setr_epi8(0, -1, 1, -1, 4, -1, 5, -1, 8, -1, 9, -1, 12, -1, 13, -1));
  return _mm256_shuffle_epi8(
      _mm256_i32gather_epi32(reinterpret_cast<const int*>(plane), load(block.first.data()), 1), widen);
}

// Each writer turns a block's sums into one form of output. kBytes is a pixel's size within one run of bytes.
class FloatWriter {
 public:
  TRAWL_AVX2 explicit FloatWriter(const Normalization& normalization) {
    for (int channel = 0; channel < 3; ++channel) {
      scale_[channel] = _mm256_set1_ps(normalization.scale[channel] / (1 << kWeightBits));
      offset_[channel] = _mm256_set1_ps(normalization.offset[channel]);
    }
  }

 protected:
  TRAWL_AVX2 __m256i normalized(const __m256i* sums, int channel) const {
    return _mm256_castps_si256(
        _mm256_fmadd_ps(_mm256_cvtepi32_ps(sums[channel]), scale_[channel], offset_[channel]));
  }

 private:
  __m256 scale_[3];
  __m256 offset_[3];
};

template <int kPlaneCount>
struct FloatPlanes : FloatWriter {
  static constexpr int kChannels = kPlaneCount, kPlanes = kPlaneCount, kBytes = 4;

  TRAWL_AVX2 void put(const __m256i* sums, std::byte* output, std::ptrdiff_t plane_bytes) const {
    for (int plane = 0; plane < kPlanes; ++plane)
      store(output + plane * plane_bytes, normalized(sums, plane));
  }
};

struct FloatPixels : FloatWriter {
  static constexpr int kChannels = 3, kPlanes = 1, kBytes = 12;

  TRAWL_AVX2 void put(const __m256i* sums, std::byte* output, std::ptrdiff_t /*plane_bytes*/) const {
    // Each value moves to the lane that it has in the output, and three blends then pick the colours in turn.
    const __m256i red =
        _mm256_permutevar8x32_epi32(normalized(sums, 0), _mm256_setr_epi32(0, 3, 6, 1, 4, 7, 2, 5));
    const __m256i green =
        _mm256_permutevar8x32_epi32(normalized(sums, 1), _mm256_setr_epi32(5, 0, 3, 6, 1, 4, 7, 2));
    const __m256i blue =
        _mm256_permutevar8x32_epi32(normalized(sums, 2), _mm256_setr_epi32(2, 5, 0, 3, 6, 1, 4, 7));
    store(output, _mm256_blend_epi32(_mm256_blend_epi32(red, green, 0x92), blue, 0x24));
    store(output + kVectorBytes, _mm256_blend_epi32(_mm256_blend_epi32(blue, red, 0x92), green, 0x24));
    store(output + 2 * kVectorBytes, _mm256_blend_epi32(_mm256_blend_epi32(green, blue, 0x92), red, 0x24));
  }
};

// Each half holds four pixels' reds, then their greens, then their blues twice.
template <int kChannels>
TRAWL_AVX2 __m256i rounded_to_bytes(const __m256i* sums) {
  __m256i levels[3];
  for (int channel = 0; channel < 3; ++channel) {
    const __m256i half_level = _mm256_set1_epi32(1 << (kWeightBits - 1));
    levels[channel] = _mm256_srli_epi32(_mm256_add_epi32(sums[channel % kChannels], half_level), kWeightBits);
  }
  return _mm256_packus_epi16(_mm256_packus_epi32(levels[0], levels[1]),
                             _mm256_packus_epi32(levels[2], levels[2]));
}

template <int kPlaneCount>
struct BytePlanes {
  static constexpr int kChannels = kPlaneCount, kPlanes = kPlaneCount, kBytes = 1;

  TRAWL_AVX2 void put(const __m256i* sums, std::byte* output, std::ptrdiff_t plane_bytes) const {
    const __m256i runs = _mm256_permutevar8x32_epi32(rounded_to_bytes<kChannels>(sums),
                                                     _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    for (int plane = 0; plane < kPlanes; ++plane) {
      const std::int64_t run = runs[plane];
      std::memcpy(output + plane * plane_bytes, &run, sizeof(run));
    }
  }
};

struct BytePixels {
  static constexpr int kChannels = 3, kPlanes = 1, kBytes = 3;

  TRAWL_AVX2 void put(const __m256i* sums, std::byte* output, std::ptrdiff_t /*plane_bytes*/) const {
    const __m256i by_pixel =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11, 0, 0, 0, 0));
    const __m256i pixels = _mm256_permutevar8x32_epi32(
        _mm256_shuffle_epi8(rounded_to_bytes<3>(sums), by_pixel), _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 0, 0));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(output), _mm256_castsi256_si128(pixels));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(output + 16), _mm256_extracti128_si256(pixels, 1));
  }
};

// With `kPairs` of 0 the count is the plan's.
template <typename Writer, bool kWindows, int kPairs>
TRAWL_AVX2 void filter_row(const Writer writer, PlanarRow planes, const ColumnPlan& plan,
                           const Canvas& canvas, int y) {
  constexpr int kBlockBytes = kBlockPixels * Writer::kBytes;
  // Copies, because a store to the output might otherwise be taken to change them.
  const int pairs = kPairs > 0 ? kPairs : plan.tap_pairs;
  const std::ptrdiff_t plane_bytes = canvas.plane_bytes;
  const std::int16_t* weights = plan.weights.data();
  const ColumnBlock* block = plan.blocks.data();
  std::byte* output = canvas.start + y * canvas.row_bytes;
  for (int left = canvas.size.width; left > 0; left -= kBlockPixels, ++block, output += kBlockBytes) {
    __m256i sums[Writer::kChannels] = {};
    for (int pair = 0; pair < pairs; ++pair, weights += 2 * kBlockPixels) {
      for (int channel = 0; channel < Writer::kChannels; ++channel) {
        const __m256i pixels =
            load_pairs<kWindows>(planes.start + channel * planes.plane_bytes + 2 * pair, *block);
        sums[channel] = _mm256_add_epi32(sums[channel], _mm256_madd_epi16(pixels, load(weights)));
      }
    }
    if (left >= kBlockPixels) [[likely]] {
      writer.put(sums, output, plane_bytes);
      continue;
    }
    std::byte whole[Writer::kPlanes][kBlockBytes];
    writer.put(sums, reinterpret_cast<std::byte*>(whole), kBlockBytes);
    for (int plane = 0; plane < Writer::kPlanes; ++plane) {
      std::memcpy(output + plane * plane_bytes, whole[plane], left * Writer::kBytes);
    }
  }
}

template <typename Writer>
TRAWL_AVX2 void write_with(const Writer& writer, PlanarRow planes, const ColumnPlan& plan,
                           const Canvas& canvas, int y) {
  if (!plan.fits_windows) return filter_row<Writer, false, 0>(writer, planes, plan, canvas, y);
  if (plan.tap_pairs == 1) return filter_row<Writer, true, 1>(writer, planes, plan, canvas, y);
  if (plan.tap_pairs == 2) return filter_row<Writer, true, 2>(writer, planes, plan, canvas, y);
  filter_row<Writer, true, 0>(writer, planes, plan, canvas, y);
}

TRAWL_AVX2 void write_row(PlanarRow planes, const ColumnPlan& plan, const Canvas& canvas, int y) {
  if (canvas.uint8) {
    if (canvas.interleaved) return write_with(BytePixels{}, planes, plan, canvas, y);
    if (canvas.channels == 1) return write_with(BytePlanes<1>{}, planes, plan, canvas, y);
    return write_with(BytePlanes<3>{}, planes, plan, canvas, y);
  }
  const FloatWriter floats(canvas.normalization);
  if (canvas.interleaved) return write_with(FloatPixels{floats}, planes, plan, canvas, y);
  if (canvas.channels == 1) return write_with(FloatPlanes<1>{floats}, planes, plan, canvas, y);
  write_with(FloatPlanes<3>{floats}, planes, plan, canvas, y);
}

}  // namespace
}  // namespace avx2

const ResizeKernels* avx2_kernels() {
  static constexpr ResizeKernels kKernels{"avx2", avx2::blend_rows, avx2::split_channels, avx2::write_row};
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &kKernels : nullptr;
}

}  // namespace trawl::worker::data

#else

const trawl::worker::data::ResizeKernels* trawl::worker::data::avx2_kernels() { return nullptr; }

#endif
