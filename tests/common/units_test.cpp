
#include <map>

#include "common/text/units.h"

#include "tests/support.h"

namespace trawl {
namespace {

TEST(Units, SizesAreReadAsPeopleTypeThem) {
  for (const char* text : {"32G", "32GB", "32gb", "32 GiB", "32768M", " 32g "})
    EXPECT_EQ(parse_bytes(text), std::int64_t{32} << 30) << text;
  EXPECT_EQ(parse_bytes("1.5G"), 1536 * kMebibyte);
}

TEST(Units, ASizeNeedsAUnit) {
  for (const char* text : {"32", "G", "-1G", "32X", "1,5G", "", "99999T"})
    EXPECT_THROW(parse_bytes(text), BadInput) << text;
}

TEST(Units, DurationsAreReadAsPeopleAndSchedulersTypeThem) {
  const std::map<std::string, double> expected = {
      {"30m", 1800},   {"1h30m", 5400},     {"1.5h", 5400},        {"2 hours", 7200},
      {"500ms", 0.5},  {"12:00:00", 43200}, {"1-00:00:00", 86400}, {"1-12", 129600},
      {"30:00", 1800}, {"90:00", 5400},     {"48:00:00", 172800},  {"2-01:30", 178200}};
  for (const auto& [text, seconds] : expected) EXPECT_EQ(parse_duration(text), seconds) << text;
}

TEST(Units, AnAmbiguousDurationIsRefused) {
  EXPECT_THAT(complaint_of([] { parse_duration("30"); }), HasSubstr("30s, 30m or 30h"));
  for (const char* text : {"soon", "1:99:00", "1:00:75", "-5m", "5 parsecs", "1h30", "", "9999d"})
    EXPECT_THROW(parse_duration(text), BadInput) << text;
}

TEST(Units, SharesArePercentagesOrFractions) {
  EXPECT_DOUBLE_EQ(parse_share("2%"), 0.02);
  EXPECT_DOUBLE_EQ(parse_share("2 %"), 0.02);
  EXPECT_DOUBLE_EQ(parse_share("0.02"), 0.02);
  EXPECT_THROW(parse_share("2"), BadInput);
}

TEST(Units, Formatting) {
  EXPECT_EQ(format_clock(30 * kHour + 0.5), "30:00:01");
  EXPECT_EQ(format_duration(200), "3m20s");
  EXPECT_EQ(format_bytes(1536 * kMebibyte), "1.5G");
  EXPECT_EQ(format_figure(1234567.8), "1,234,568");
  EXPECT_EQ(format_figure(999.7), "1,000");
  EXPECT_EQ(format_figure(12.345), "12.3");
}

}  // namespace
}  // namespace trawl
