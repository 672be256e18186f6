// Result files: journals, and what `trawl import` takes.
#include "common/error.h"
#include "orchestrator/store/store.h"
#include "tests/fuzz/targets.h"

namespace trawl::fuzz {
namespace {

// The input is sweep.json, and then the records. They get their checksums here, which no search would guess.
store::SweepFolder write_other_store(const std::string& input) {
  const auto [sweep, records] = halves_of(input);
  store::SweepFolder folder = store::Store("other").sweep("s");
  fs::create_directories(folder.journals("lab"));
  write_file(folder.spec_file(), sweep);
  std::string journal;
  for (const auto& record : lines_of(records)) journal += digest_of(record) + ' ' + record + '\n';
  write_file(folder.controller_journal("lab", 1), journal);
  return folder;
}

// What was let into a store must not break the commands that read it.
void import_and_read(const std::string& source) {
  run_trawl("import", {source});
  for (const fs::path& sweep : fs::directory_iterator("store/sweeps")) {
    for (const char* command : {"status", "best", "export", "report", "advise"}) {
      try {
        run_trawl(command, {sweep.filename()});
      } catch (const Failure&) {
        // There may be nothing to advise on.
      }
    }
  }
}

void parse_journal(const std::string& input) { store::private_database(write_other_store(input)); }

void import_store(const std::string& input) { import_and_read(write_other_store(input).store()); }

void import_export(const std::string& input) {
  write_file("export.json", input);
  import_and_read("export.json");
}

}  // namespace

Targets store_targets() {
  return {{"journal", parse_journal},
          {"store", import_store, [] { return source_files("tests/fuzz/inputs/journal"); }},
          {"export", import_export}};
}

}  // namespace trawl::fuzz
