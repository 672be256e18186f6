// What one sample of a data set is: the type, shape and layout of its input and of its target.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/builtin/data.h"

namespace trawl::worker::data {

using builtin::SampleKind;

enum class ElementType { kFloat32, kUint8, kInt64 };

struct ArraySpec {
  ElementType type = ElementType::kFloat32;
  // Without the batch's dimension, so a single number has none.
  std::vector<std::int64_t> shape;

  std::size_t elements() const {
    std::size_t product = 1;
    for (const std::int64_t length : shape) product *= length;
    return product;
  }
  std::size_t bytes() const {
    return elements() * (type == ElementType::kUint8 ? 1 : type == ElementType::kFloat32 ? 4 : 8);
  }
};

// A byte becomes byte * scale + offset, per channel.
struct Normalization {
  std::array<float, 3> scale{1, 1, 1};
  std::array<float, 3> offset{};

  // `mean` and `deviation` are on the scale 0 to 1, as in torchvision.
  static constexpr Normalization of(std::array<float, 3> mean, std::array<float, 3> deviation) {
    Normalization result;
    for (std::size_t channel = 0; channel < mean.size(); ++channel) {
      result.scale[channel] = 1 / (255 * deviation[channel]);
      result.offset[channel] = -mean[channel] / deviation[channel];
    }
    return result;
  }
};

inline constexpr Normalization kImageNetNormalization =
    Normalization::of({0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F});

struct Size {
  int width = 0;
  int height = 0;
};

struct Crop {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;
};

// How the caller wants images. Tokens and sequences have one form only.
struct ImageFormat {
  // Bytes, which the caller normalises, in place of normalised floats.
  bool uint8 = false;
  // Stored by row, column, channel. The shape still reads channels, height, width, as in PyTorch.
  bool channels_last = false;
  // JPEG files are handed out undecoded: see EncodedImage.
  bool encoded = false;
};

//            input                                       target
// image      float32 or uint8 [channels, height, width]  int64 []
// tokens     int64 [length]                              int64 [length], each input's next token
// sequence   float32 [length, features]                  int64 [], or float32 [values] with no classes
struct DatasetInfo {
  SampleKind kind = SampleKind::kImage;
  std::uint64_t samples = 0;
  // False for noise, whose count of samples means nothing.
  bool has_epochs = true;
  // For tokens, the size of the vocabulary. 0 when the targets are real numbers.
  int classes = 0;
  ArraySpec input;
  ArraySpec target;
  ImageFormat format;
  // Already applied to float32 images.
  Normalization normalization;
};

inline constexpr int kByteVocabulary = 256;

// These leave `samples` to the caller.
inline DatasetInfo describe_images(int channels, Size size, int classes, const ImageFormat& format,
                                   const Normalization& normalization = kImageNetNormalization) {
  return {.kind = SampleKind::kImage,
          .classes = classes,
          .input = {format.uint8 ? ElementType::kUint8 : ElementType::kFloat32,
                    {channels, size.height, size.width}},
          .target = {ElementType::kInt64, {}},
          .format = format,
          .normalization = normalization};
}

inline DatasetInfo describe_tokens(int length, int vocabulary) {
  const ArraySpec tokens{ElementType::kInt64, {length}};
  return {.kind = SampleKind::kTokens, .classes = vocabulary, .input = tokens, .target = tokens};
}

inline DatasetInfo describe_sequences(std::int64_t length, std::int64_t features, int classes) {
  return {.kind = SampleKind::kSequence,
          .classes = classes,
          .input = {ElementType::kFloat32, {length, features}},
          .target = {ElementType::kInt64, {}}};
}

// A JPEG for the caller to decode, crop, resize to the input's shape, flip and normalise.
struct EncodedImage {
  // Empty for what GPU decoders do not take (PNG, CMYK, arithmetic coding). The loader has then done all the
  // work, and the sample is at its usual place in the batch's inputs.
  std::vector<std::uint8_t> jpeg;
  Size size;
  // 1 for greyscale, or 3.
  int components = 0;
  bool progressive = false;
  Crop crop;
  bool flip = false;
};

}  // namespace trawl::worker::data
