// Only the marked functions are compiled for AVX2: a flag on the whole file could leak it into inline
// functions that other files share.
#include "worker/data/resize_kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define TRAWL_AVX2 __attribute__((target("avx2,fma")))

namespace trawl::worker {
namespace {

constexpr int kLanes = 8;

TRAWL_AVX2 __m256 load_bytes(const std::uint8_t* bytes) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(bytes))));
}

TRAWL_AVX2 void blend_rows(const std::uint8_t* top, std::ptrdiff_t row_bytes, std::span<const float> weights,
                           int bytes, float* blended) {
  constexpr int kVectors = kSlackPixels * kPixelBytes / kLanes;
  for (int at = 0; at < bytes; at += kVectors * kLanes) {
    __m256 sums[kVectors] = {};
    const std::uint8_t* row = top + at;
    for (const float weight : weights) {
      for (int i = 0; i < kVectors; ++i) {
        sums[i] = _mm256_fmadd_ps(load_bytes(row + i * kLanes), _mm256_set1_ps(weight), sums[i]);
      }
      row += row_bytes;
    }
    for (int i = 0; i < kVectors; ++i) _mm256_storeu_ps(blended + at + i * kLanes, sums[i]);
  }
}

// Each argument holds one pixel's even taps in its low half and odd taps in its high half. Returns both
// pixels.
TRAWL_AVX2 __m256 join_taps(__m256 low, __m256 high) {
  return _mm256_blend_ps(low, high, 0xF0) + _mm256_permute2f128_ps(low, high, 0x21);
}

TRAWL_AVX2 void store_first(int count, __m256 values, float* output) {
  if (count >= kLanes) return _mm256_storeu_ps(output, values);
  const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  _mm256_maskstore_ps(output, _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lanes), values);
}

TRAWL_AVX2 void write_row(const float* blended, const RowPlan& shared_plan, float* output) {
  const RowPlan plan = shared_plan;  // Stores to `output` cannot alias a copy, so it stays in registers.
  const float* weights = plan.weights;
  for (int x = 0; x < plan.outputs; x += kBlockPixels) {
    __m256 sums[kBlockPixels] = {};
    for (int pair = 0; pair < plan.tap_pairs; ++pair) {
      for (int i = 0; i < kBlockPixels; ++i, weights += kLanes) {
        const float* pixels = blended + pair * kLanes + std::ptrdiff_t{plan.first[x + i]} * kPixelBytes;
        sums[i] = _mm256_fmadd_ps(_mm256_loadu_ps(pixels), _mm256_loadu_ps(weights), sums[i]);
      }
    }
    // Transpose eight interleaved pixels into a vector per colour.
    const __m256 pixels04 = join_taps(sums[0], sums[4]);
    const __m256 pixels15 = join_taps(sums[1], sums[5]);
    const __m256 pixels26 = join_taps(sums[2], sums[6]);
    const __m256 pixels37 = join_taps(sums[3], sums[7]);
    const __m256 red_green01 = _mm256_unpacklo_ps(pixels04, pixels15);
    const __m256 red_green23 = _mm256_unpacklo_ps(pixels26, pixels37);
    const __m256 colours[3] = {_mm256_shuffle_ps(red_green01, red_green23, 0x44),
                               _mm256_shuffle_ps(red_green01, red_green23, 0xEE),
                               _mm256_shuffle_ps(_mm256_unpackhi_ps(pixels04, pixels15),
                                                 _mm256_unpackhi_ps(pixels26, pixels37), 0x44)};
    for (int channel = 0; channel < 3 && channel < plan.channels; ++channel) {
      const __m256 values =
          _mm256_fmadd_ps(colours[channel], _mm256_set1_ps(plan.normalization.scale[channel]),
                          _mm256_set1_ps(plan.normalization.offset[channel]));
      store_first(plan.outputs - x, values, output + channel * plan.plane_floats + x);
    }
  }
}

}  // namespace

const ResizeKernels* avx2_kernels() {
  static constexpr ResizeKernels kKernels{"avx2", blend_rows, write_row};
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &kKernels : nullptr;
}

}  // namespace trawl::worker

#else

const trawl::worker::ResizeKernels* trawl::worker::avx2_kernels() { return nullptr; }

#endif
