// Files as editors save them and as people paste them give the clean file's result, or the cause.
#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>

#include "tests/orchestrator/sweep_files.h"

namespace trawl {
namespace {

const std::string kCleanSweep = R"(name: l’été à Montréal – 2
workload:
  command: [sh, --title, "--lr={{lr}}", "{{amp}}", "{{dropout}}"]
  setup: |
    module load cuda
    export NOTE="a b"
  metrics: {samples_per_s: "{} images/s"}
params:
  batch_size: 2048
  amp: true
  dropout: 0.25
resources: {mem: 32G}
stages:
  - name: café
    mode: train
    gpus: [slow, fast]
    sweep: {lr: [0.001, 0.01]}
    exclude: [{gpu: slow, lr: 0.01}]
)";

std::string retyped(const std::string& clean, const std::string& typed) {
  EXPECT_THAT(kCleanSweep, HasSubstr(clean));
  return boost::replace_all_copy(kCleanSweep, clean, typed);
}

Json meaning_of(const std::string& text) {
  spec::LoadedSweep loaded = load(text);
  EXPECT_THAT(loaded.warnings, IsEmpty());
  loaded.sweep.file = loaded.sweep.clusters[0].workload.cwd = "";
  return loaded.sweep;
}

struct SiteWithTemplate {
  explicit SiteWithTemplate(const std::string& text) { write_file(folder.path() / "job.sh", text); }
  spec::LoadedSweep loaded() const {
    return load(kAnyProgram + "stages: [{}]", {},
                "scheduler: slurm\ntemplate: " + (folder.path() / "job.sh").string());
  }
  TemporaryFolder folder;
};

TEST(SavedText, HarmlessDifferencesChangeNothing) {
  const Json clean = meaning_of(kCleanSweep);
  EXPECT_EQ(clean["name"], "l’été à Montréal – 2");
  const auto wide = boost::locale::conv::utf_to_utf<char16_t>("\ufeff" + retyped("\n", "\r\n"));
  for (const std::string& text :
       {"\ufeff" + kCleanSweep, retyped("\n", "\r\n"), trim(kCleanSweep), "# caf\xe9\n" + kCleanSweep,
        std::string(reinterpret_cast<const char*>(wide.data()), 2 * wide.size()), retyped("amp: ", "amp:\t"),
        retyped("true", "True"), retyped("32G", "32 gb"), retyped("slow", "SLOW"), retyped("2048", "'2048'")})
    EXPECT_EQ(meaning_of(text), clean) << text;
  EXPECT_EQ(meaning_of(retyped("2048", "Max")), meaning_of(retyped("2048", "max")));
}

TEST(SavedText, WhatCannotBeReadIsRefusedWithItsCause) {
  const std::vector<std::array<std::string, 3>> slips = {
      {"  amp", "\tamp", "10:1: this line is indented with a tab"},
      {"\n", "\r", "bare carriage return"},
      {"cuda\n", "cuda\r", "5:21: this line ends in a bare carriage return"},
      {"name: l", "```yaml\nname: l", "Markdown fence"},
      {"name: l", "{\\rtf1\\ansi\nname: l", "rich text"},
      {"café", "caf\xe9", "14:11: this is not UTF-8"},
      {"name: l", "name:\u00a0l", "1:6: \"\\u00a0\" is a word processor"},
      {"32G", "32\u202fG", "word processor"},
      {"[sh", "[s\u200bh", "3:13: \"\\u200b\" is a word processor"},
      {"--title", "“two words”", "3:17: \"\\u201c\" is a word processor"},
      {"--title", "--title=“mine”", "3:17: \"\\u201c\" is a word processor"},
      {"--title", "\u2013title", "3:17: \"\\u2013\" is a word processor"},
      {"0.001", "1e\u22123", "word processor"},
      {"  - name", "  \u2013 name", "14:3: \"\\u2013\" is a word processor"},
      {"  - name", "  • name", "14:3: \"\\u2022\" is a word processor"},
      {"0.001", "0,001", "0,001 is two"},
      {"mode: train", "Mode: train", "the closest is 'mode'"},
      {"mode: train", "mode: Train", "the closest is 'train'"},
      {"gpus:", "GPUs:", "the closest is 'gpus'"},
      {"samples_per_s", "Samples_per_s", "write 'samples_per_s'"},
      {"mode: train", "objective: {minimize: GPU_memory}", "write 'gpu_memory'"},
      {"café", R"("\ud83d\ude00")", "no surrogate pairs"}};
  for (const auto& slip : slips)
    EXPECT_THAT(complaint_of([&] { load(retyped(slip[0], slip[1])); }), HasSubstr(slip[2])) << slip[1];
}

TEST(SavedText, WhatMayBeMeantIsKeptWithAWarning) {
  const std::vector<std::array<std::string, 3>> slips = {
      {"--lr", "\u2014lr", "3:26: warning: in '\u2014lr={{lr}}', \"\\u2014\" is a word processor"},
      {"load cuda", "load\u00a0cuda", "word processor"},
      {"\"a b\"", "“a b”", "word processor"},
      {"0.25", "0,25", "'0,25' is passed on as text"},
      {"2048", "2_048", "'2_048' is passed on as text"},
      {"gpu: slow", "gpu: slw", "no cluster has the GPU type 'slw'"}};
  for (const auto& slip : slips)
    EXPECT_THAT(load(retyped(slip[0], slip[1])).warnings, ElementsAre(HasSubstr(slip[2])));
  EXPECT_EQ(meaning_of(retyped("0.25", "'“0,25”'"))["clusters"][0]["settings"]["dropout"], "“0,25”");
  EXPECT_THAT(load(retyped("module load cuda", "# “module” \u2013x")).warnings, IsEmpty());
}

TEST(SavedText, JsonMayHoldSurrogatePairs) {
  const std::string json = R"({"workload": {"command": ["sh"]},
"name": "\u00e9 \ud83d\uDE00 \\ud83d"})";
  EXPECT_EQ(load(json).sweep.name, R"(é 😀 \ud83d)");
}

TEST(SavedText, ASiteMayNameItsGpuTypesInAnyCase) {
  const auto site = [](const std::string& keys) {
    return load(kAnyProgram, {}, "scheduler: slurm\n" + keys).sweep.clusters[0].site;
  };
  const spec::Site read = site("gpus: {A100: }\ncpu_on: A100\npartitions: [{name: Main, gpus: [A100, CPU]}]");
  EXPECT_EQ(read.cpu_on, "a100");
  EXPECT_EQ(read.gpus[0].gres, "A100");
  EXPECT_THAT(read.partitions[0].gpus, ElementsAre("a100", "cpu"));
  EXPECT_THAT(complaint_of([&] { site("gpus: {A100: , a100: }"); }), HasSubstr("given twice"));
  EXPECT_THAT(complaint_of([&] { site("detect: {Hosts: login*}"); }), HasSubstr("the closest is 'hosts'"));
}

TEST(SavedText, ATemplateReachesTheSchedulerWithPlainLineEnds) {
  for (const char* text :
       {"\ufeff#!/bin/bash\r\ncd été\r\nexec {{run}}\r\n", "#!/bin/bash\rcd été\rexec {{run}}\r"}) {
    EXPECT_EQ(SiteWithTemplate(text).loaded().sweep.clusters[0].site.job_template,
              "#!/bin/bash\ncd été\nexec {{run}}\n");
  }
  EXPECT_THAT(complaint_of([] { SiteWithTemplate("#!/bin/bash\ncd \xe9t\xe9\nexec {{run}}").loaded(); }),
              HasSubstr("job.sh: this is not UTF-8"));
  EXPECT_THAT(SiteWithTemplate("#!/bin/bash\n#SBATCH \u2013exclusive\nexec {{run}}").loaded().warnings,
              ElementsAre(AllOf(HasSubstr("job.sh:2:9: warning"), HasSubstr("word processor"))));
}

}  // namespace
}  // namespace trawl
