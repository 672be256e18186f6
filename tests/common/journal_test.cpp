#include "common/records/journal.h"

#include <fmt/format.h>

#include "common/text/text.h"
#include "tests/support.h"

namespace trawl {
namespace {

class JournalTest : public testing::Test {
 protected:
  JournalTest() {
    JournalWriter writer(path);
    for (int number = 0; number < 4; ++number)
      writer.append({{"type", "test"}, {"number", number}, {"text", "a\nb"}});
    writer.sync();
  }

  std::vector<int> numbers() const {
    std::vector<int> found;
    read_journal(path, [&](const Json& record) { found.push_back(record["number"]); });
    return found;
  }

  TemporaryFolder folder;
  fs::path path = folder.path() / "test.journal";
};

TEST_F(JournalTest, ASoundLineThatIsNoRecordIsNamedByItsPlace) {
  const std::string whole = read_file(path);
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  for (const std::string& text : Strings{"{", "[1]", R"({"type": 5})", R"({"type": "test", "number": "six"})",
                                         R"({"type": "test", "number": 6, "deep": )" + deep + "}"}) {
    write_file(path, fmt::format("{}{} {}\n", whole, digest_of(text), text));
    EXPECT_THAT(complaint_of<Failure>([&] { numbers(); }),
                HasSubstr("test.journal is damaged at byte " + std::to_string(whole.size())))
        << text.substr(0, 50);
  }
}

TEST_F(JournalTest, CutAtEveryLengthItGivesExactlyItsWholeRecords) {
  const std::string whole = read_file(path);
  for (std::size_t length = 0; length <= whole.size(); ++length) {
    const std::string cut = whole.substr(0, length);
    write_file(path, cut);
    EXPECT_EQ(std::ssize(numbers()), std::max<std::ptrdiff_t>(0, std::ranges::count(cut, '\n') - 1))
        << length;
  }
}

TEST_F(JournalTest, AChangedByteNeverGivesAWrongRecord) {
  const std::string whole = read_file(path);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string damaged = whole;
    damaged[i] ^= 1;
    write_file(path, damaged);
    const std::vector<int> found = numbers();
    EXPECT_LT(found.size(), 4);
    for (int number = 0; number < std::ssize(found); ++number) EXPECT_EQ(found[number], number);
  }
}

TEST_F(JournalTest, ALaterWriterCarriesOn) {
  JournalWriter writer(path);
  writer.append({{"type", "test"}, {"number", 4}, {"text", std::string(3 << 20, 'x')}});
  writer.append({{"type", "test"}, {"number", 5}, {"text", "not UTF-8: \xff"}});
  writer.flush();
  EXPECT_THAT(numbers(), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST_F(JournalTest, ANewerFormatIsRefused) {
  JournalWriter writer(path);
  writer.append({{"type", "journal"}, {"format", kJournalFormat + 1}});
  writer.flush();
  EXPECT_THAT(complaint_of<Failure>([&] { numbers(); }), HasSubstr("newer trawl"));
}

}  // namespace
}  // namespace trawl
