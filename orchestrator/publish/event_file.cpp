#include "orchestrator/publish/event_file.h"

#include <bit>
#include <boost/crc.hpp>
#include <limits>

namespace trawl::publish {
namespace {

// Field numbers, from TensorBoard's event.proto, summary.proto and plugin_data.proto, and protobuf's
// struct.proto.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5 };
enum SummaryField { kSummaryValue = 1 };
enum ValueField { kTag = 1, kSimpleValue = 2, kTensor = 8, kMetadata = 9 };
enum TensorField { kDataType = 1, kShape = 2, kFloats = 5 };
enum MetadataField { kPluginData = 1 };
enum PluginField { kPluginName = 1, kPluginContent = 2 };
enum HparamsField { kSessionStart = 3, kSessionEnd = 4 };
enum SessionStartField { kHyperparameter = 1, kGroupName = 4, kStartTime = 5 };
enum SessionEndField { kSessionStatus = 1, kEndTime = 2 };
enum MapEntryField { kEntryKey = 1, kEntryValue = 2 };
enum AnyValueField { kNumberValue = 2, kStringValue = 3, kBoolValue = 4 };

enum WireType { kVarint = 0, kEightBytes = 1, kDelimited = 2, kFourBytes = 5 };
constexpr int kFloatType = 1;
constexpr int kSessionSucceeded = 1;
constexpr int kSessionFailed = 2;

template <typename Unsigned>
std::string little_endian(Unsigned value) {
  std::string bytes;
  for (std::size_t i = 0; i < sizeof value; ++i) bytes += static_cast<char>(value >> (8 * i));
  return bytes;
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field_head(int number, WireType type) { return varint(number << 3 | type); }

std::string integer_field(int number, std::uint64_t value) {
  return field_head(number, kVarint) + varint(value);
}

std::string double_field(int number, double value) {
  return field_head(number, kEightBytes) + little_endian(std::bit_cast<std::uint64_t>(value));
}

std::string float_field(int number, double value) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const auto narrowed = static_cast<float>(std::clamp(value, -kLargest, kLargest));
  return field_head(number, kFourBytes) + little_endian(std::bit_cast<std::uint32_t>(narrowed));
}

// Text, or a message within a message.
std::string bytes_field(int number, const std::string& bytes) {
  return field_head(number, kDelimited) + varint(bytes.size()) + bytes;
}

std::string any_value(const Json& value) {
  if (value.is_boolean()) return integer_field(kBoolValue, value.get<bool>() ? 1 : 0);
  return value.is_number() ? double_field(kNumberValue, value) : bytes_field(kStringValue, plain_text(value));
}

std::string masked_checksum(const std::string& bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> castagnoli;
  castagnoli.process_bytes(bytes.data(), bytes.size());
  return little_endian<std::uint32_t>(std::rotr<std::uint32_t>(castagnoli.checksum(), 15) + 0xA282EAD8);
}

}  // namespace

EventFile::EventFile(double time) { add_event(time, bytes_field(kFileVersion, "brain.Event:2")); }

void EventFile::add_event(double time, const std::string& fields) {
  const std::string event = double_field(kWallTime, time) + fields;
  const std::string length = little_endian<std::uint64_t>(event.size());
  bytes_ += length + masked_checksum(length) + event + masked_checksum(event);
}

void EventFile::add_scalars(double time, std::int64_t step, const Measurements& values) {
  std::string summary;
  for (const auto& [tag, value] : values)
    summary += bytes_field(kSummaryValue, bytes_field(kTag, tag) + float_field(kSimpleValue, value));
  add_event(time, integer_field(kStep, step) + bytes_field(kSummary, summary));
}

void EventFile::add_session_event(double time, const std::string& tag, const std::string& content) {
  const std::string plugin = bytes_field(kPluginName, "hparams") + bytes_field(kPluginContent, content);
  // All that matters is in the metadata, but a value without a tensor is passed over.
  const std::string zero =
      integer_field(kDataType, kFloatType) + bytes_field(kShape, "") + float_field(kFloats, 0);
  const std::string value = bytes_field(kTag, tag) + bytes_field(kTensor, zero) +
                            bytes_field(kMetadata, bytes_field(kPluginData, plugin));
  add_event(time, bytes_field(kSummary, bytes_field(kSummaryValue, value)));
}

void EventFile::add_session_start(double time, const std::string& group, const Json& hyperparameters) {
  std::string start = bytes_field(kGroupName, group) + double_field(kStartTime, time);
  for (const auto& [name, value] : hyperparameters.items())
    start += bytes_field(kHyperparameter,
                         bytes_field(kEntryKey, name) + bytes_field(kEntryValue, any_value(value)));
  add_session_event(time, "_hparams_/session_start_info", bytes_field(kSessionStart, start));
}

void EventFile::add_session_end(double time, bool succeeded) {
  const std::string end = integer_field(kSessionStatus, succeeded ? kSessionSucceeded : kSessionFailed) +
                          double_field(kEndTime, time);
  add_session_event(time, "_hparams_/session_end_info", bytes_field(kSessionEnd, end));
}

}  // namespace trawl::publish
