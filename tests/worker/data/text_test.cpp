#include "tests/worker/data/loading.h"
#include "worker/data/sets/text_corpus.h"

namespace trawl::worker::data {
namespace {

class TextTest : public testing::Test {
 protected:
  std::string path_of(const std::string& name) const { return folder_.path() / name; }

  std::string corpus_of(const std::string& name, const std::string& bytes) {
    folder_.write(name, bytes);
    return read_text_corpus(path_of(name), corruption_);
  }

  std::string refusal_of(const std::string& name, const std::string& bytes, const Json& parameters = {}) {
    folder_.write(name, bytes);
    return error_of([&] { open_in_order("text", path_of(name), parameters); });
  }

  ScratchFolder folder_;
  CorruptionLog corruption_{false};
};

TEST_F(TextTest, WindowsFollowEachOtherAndTargetsAreTheNextBytes) {
  folder_.write("a.txt", "abc\xC3\xA9\nxy");
  const auto dataset = open_in_order("text", path_of("a.txt"), {{"sequence_length", 3}});
  EXPECT_EQ(dataset->info().samples, 2);
  EXPECT_EQ(dataset->info().classes, 256);
  Loader loader(*dataset, {.batch_size = 2});
  const Batch batch = loader.next();
  EXPECT_THAT(values_of<std::int64_t>(batch.inputs), ElementsAre('a', 'b', 'c', 0xC3, 0xA9, '\n'));
  EXPECT_THAT(values_of<std::int64_t>(batch.targets), ElementsAre('b', 'c', 0xC3, 0xA9, '\n', 'x'));
}

TEST_F(TextTest, HowAFileWasSavedMakesNoDifference) {
  for (const std::string& bytes : {std::string("one\n\ntwo\n"), std::string("\xEF\xBB\xBFone\r\n\r\ntwo"),
                                   std::string("one\r\rtwo\r"), gzipped("one\n\nt") + gzipped("wo")}) {
    EXPECT_EQ(corpus_of("any name", bytes), "one\n\ntwo\n");
  }
}

TEST_F(TextTest, ALineEndingMayStraddleTwoReads) {
  for (std::size_t length = (1 << 16) - 3; length < (1 << 16) + 2; ++length) {
    const std::string line(length, 'x');
    EXPECT_EQ(corpus_of("a.txt", line + "\r\ny\r\n"), line + "\ny\n") << length;
  }
}

TEST_F(TextTest, AFolderGivesItsTextFilesInOrderOfName) {
  folder_.write("b/records.JSON.gz",
                gzipped("\xEF\xBB\xBF{\"id\": 1, \"text\": \"b\\n\\u00e9\"}\r\n \r\n{\"content\": \"c\"}"));
  folder_.write("a.txt", "a");
  folder_.write("README.md", "no");
  folder_.write("empty.txt", "");
  EXPECT_EQ(read_text_corpus(folder_.path(), corruption_), "a\nb\n\xC3\xA9\nc\n");
  EXPECT_EQ(corruption_.report().count, 0);
}

TEST_F(TextTest, ABadRecordIsNamedByItsLine) {
  const std::string records = "{\"text\": \"a\"}\n\n{\"text\": 7}\n7\n{\"text\": \"b\"}\n{\"te";
  EXPECT_EQ(corpus_of("a.jsonl", records), "a\nb\n");
  EXPECT_THAT(corruption_.report().named,
              ElementsAre(FieldsAre(path_of("a.jsonl:3"), HasSubstr("a string under \"text\"")),
                          FieldsAre(path_of("a.jsonl:4"), HasSubstr("not an object")),
                          FieldsAre(path_of("a.jsonl:6"), HasSubstr("not JSON"))));
  EXPECT_THAT(refusal_of("a.jsonl", records, {{"on_corrupt", "fail"}}), HasSubstr("a.jsonl:3: it is not"));
}

TEST_F(TextTest, ATruncatedGzipFileKeepsItsWholeLinesAndIsNamed) {
  std::string text;
  for (int line = 0; line < 500; ++line) text += std::to_string(line * line) + "\n";
  const std::string zipped = gzipped(text);
  const std::string kept = corpus_of("a.txt.gz", zipped.substr(0, zipped.size() / 2));
  EXPECT_TRUE(kept.size() > 100 && text.starts_with(kept));
  EXPECT_THAT(corruption_.report().named,
              ElementsAre(FieldsAre(path_of("a.txt.gz"), HasSubstr("truncated"))));
}

TEST_F(TextTest, EveryTruncationOfAGzipFileIsNoticed) {
  // It unzips to a whole number of reads.
  const std::string zipped = gzipped(std::string(1 << 17, 'x'));
  for (std::size_t bytes = 4; bytes < zipped.size(); bytes += bytes + 30 < zipped.size() ? 13 : 1) {
    ASSERT_THAT(refusal_of("a.gz", zipped.substr(0, bytes), {{"on_corrupt", "fail"}}), HasSubstr("truncated"))
        << bytes;
  }
}

TEST_F(TextTest, AStrayZeroIsAByteLikeAnyOther) {
  const std::string text("a\0b\n", 4);
  EXPECT_EQ(corpus_of("a.txt", text), text);
}

TEST_F(TextTest, WhatCannotBeUsedIsRefusedWithItsCause) {
  EXPECT_THAT(error_of([&] { open_in_order("text", folder_.path()); }), HasSubstr("has no .txt"));
  EXPECT_THAT(refusal_of("a.txt", ""), HasSubstr("has no usable text"));
  EXPECT_THAT(refusal_of("a.txt", "short"), HasSubstr("lower sequence_length"));
  EXPECT_THAT(refusal_of("a.txt", std::string("\xFF\xFEh\0i\0", 6)), HasSubstr("UTF-16"));
  EXPECT_THAT(refusal_of("a.parquet", std::string("PAR1\x15\0\x15\0", 8)), HasSubstr("neither UTF-8 text"));
  EXPECT_THAT(refusal_of("a.json", "[\n{\"text\": \"a\"}\n]"), HasSubstr("JSON array"));
}

TEST_F(TextTest, TheLimitHoldsBeforeAndAfterUnzipping) {
  const std::string text = std::string(600, 'x') + "\n" + std::string(600, 'x');
  for (const std::string& bytes : {text, gzipped(text)}) {
    folder_.write("a.txt", bytes);
    EXPECT_THAT(error_of([&] { read_text_corpus(path_of("a.txt"), corruption_, 1000); }),
                HasSubstr("limit of 1000 bytes"));
  }
}

}  // namespace
}  // namespace trawl::worker::data
