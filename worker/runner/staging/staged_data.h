// A job's staged data on each of its nodes, which is removed when this is.
#pragma once

#include "worker/runner/ranks/launchers.h"

namespace trawl::runner {

class StagedData {
 public:
  // With no `nodes`, on this one alone.
  StagedData(const WorkItem& work, std::optional<RankLayout> nodes, File& log,
             const std::function<bool()>& keep_going);
  StagedData(const StagedData&) = delete;
  StagedData& operator=(const StagedData&) = delete;
  ~StagedData();

  // For each node.
  const Strings& folders() const { return folders_; }
  // Why there is no data, if there is none.
  const std::optional<std::string>& error() const { return error_; }

 private:
  std::optional<TemporaryFolder> own_folder_;
  std::optional<RankLayout> nodes_;
  NodeSetup setup_;
  File& log_;
  Strings folders_;
  std::optional<std::string> error_;
};

}  // namespace trawl::runner
