#include "common/text/placeholders.h"

#include "tests/support.h"

namespace trawl {
namespace {

TEST(Placeholders, ValuesGoInOnceAndAsText) {
  const Json values = {{"a.b", 0.001}, {"text", "{{a.b}}"}, {"flag", true}};
  EXPECT_EQ(fill_placeholders("x={{a.b}} {{ text }} {{flag}}", values), "x=0.001 {{a.b}} true");
}

TEST(Placeholders, OtherBracesAreLeftAlone) {
  EXPECT_EQ(fill_placeholders(R"({"a":{"b":{{n}}}} {{"x": 1}} }} {{)", {{"n", 2}}),
            R"({"a":{"b":2}} {{"x": 1}} }} {{)");
  EXPECT_THAT(placeholders_in("{{{one}}} {{two}} {{3}}"), ElementsAre("one", "two"));
}

}  // namespace
}  // namespace trawl
