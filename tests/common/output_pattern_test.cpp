#include "common/text/output_pattern.h"

#include "tests/support.h"

namespace trawl {
namespace {

TEST(OutputPattern, BracesTakeANumberAsProgramsPrintIt) {
  const OutputPattern pattern("{} examples/sec");
  EXPECT_EQ(pattern.find_in("step 10, loss = 4.6 (412.5 examples/sec; 0.3 sec/batch)"), 412.5);
  EXPECT_EQ(pattern.find_in("12,345.5examples/sec"), 12345.5);
  EXPECT_EQ(pattern.find_in("step 3, 1.5e3   examples/sec"), 1500);
  EXPECT_THAT(pattern.find_in("NaN examples/sec").value(), testing::IsNan());
  for (const char* line : {"412,5 examples/sec", "1_200 examples/sec", "no examples/sec"})
    EXPECT_EQ(pattern.find_in(line), std::nullopt) << line;
  EXPECT_EQ(OutputPattern("rate {}").find_in("rate 412,5"), std::nullopt);
  EXPECT_EQ(OutputPattern("[perte <é>] (x): {}").find_in("[perte <é>] (x):   -.5."), -0.5);
  EXPECT_EQ(OutputPattern("gain={}").find_in("gain=+2"), 2);
}

TEST(OutputPattern, ARegularExpressionGivesItsFirstGroup) {
  EXPECT_EQ(OutputPattern(R"((?:speed|rate) (?P<n>[\d.]+) of (\d+))").find_in("rate 1.5 of 9"), 1.5);
  EXPECT_THAT(OutputPattern(R"(loss (\S+))").find_in("loss unknown").value(), testing::IsNan());
}

TEST(OutputPattern, OneThatWouldNeverFinishFails) {
  EXPECT_THAT(complaint_of<Failure>([] { OutputPattern("((a*)*)*b").find_in(std::string(5000, 'a')); }),
              HasSubstr("too long"));
}

}  // namespace
}  // namespace trawl
