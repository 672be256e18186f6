// Where one sweep's files are (docs/reference/store.md).
#pragma once

#include "common/records/job_folder.h"
#include "orchestrator/spec/sweep/sweep.h"

namespace trawl::store {

struct JournalFile {
  fs::path path;
  // For a controller's journal, the lease under which it was begun.
  std::optional<int> lease;
  // What its writer added beyond this offset came after it had been replaced, and does not count.
  std::optional<std::int64_t> seal;
};

class SweepFolder {
 public:
  explicit SweepFolder(fs::path path) : path_(std::move(path)) {}

  std::string id() const { return path_.filename(); }
  const fs::path& path() const { return path_; }
  fs::path store() const { return path_.parent_path().parent_path(); }
  fs::path spec_file() const { return path_ / "sweep.json"; }
  fs::path leases() const { return path_ / "leases"; }
  fs::path controller_log() const { return path_ / "controller.log"; }
  fs::path code_snapshot() const { return path_ / "code"; }
  fs::path requests() const { return path_ / "requests"; }
  // The copy of trawl that was kept with the sweep. Not by the link below, which sshfs would refuse to
  // follow.
  fs::path program() const;
  // For shell commands over SSH, which know only the sweep's id.
  fs::path program_link() const { return path_ / "trawl"; }
  fs::path cluster(const std::string& name) const { return path_ / "clusters" / name; }
  fs::path journals(const std::string& name) const { return cluster(name) / "journals"; }
  fs::path reusable_results(const std::string& name) const { return cluster(name) / "reusable.json"; }
  // There while jobs stand in for a detached controller.
  fs::path passes_by_jobs_mark(const std::string& name) const { return cluster(name) / "passes-by-jobs"; }
  fs::path controller_journal(const std::string& cluster, int lease) const;
  // What `trawl import` adds to the journals that it copied.
  fs::path import_journal(const std::string& name) const { return journals(name) / "imported.journal"; }
  fs::path import_stamp_file() const { return path_ / "imported"; }
  JobFolder job(const std::string& cluster, const std::string& name) const;

  spec::Sweep read_spec() const;
  // Only an imported sweep has one. It changes whenever importing changes the sweep.
  std::optional<std::int64_t> import_stamp() const;
  Strings cluster_names() const;
  // The controllers' in the order of their leases, then the runners', then the import's.
  std::vector<JournalFile> list_journals(const std::string& cluster) const;
  // Ends a journal at its last whole record. The first seal stands.
  static void seal(const fs::path& journal);
  static void seal(const fs::path& journal, std::int64_t offset);

 private:
  fs::path path_;
};

}  // namespace trawl::store
