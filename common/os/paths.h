// Paths as people type them.
#pragma once

#include "common/os/files.h"

namespace trawl {

// A path split into the variable that it starts with, if any, and the rest. A leading ~ is HOME.
struct TypedPath {
  explicit TypedPath(const std::string& text);

  // Throws BadInput if the variable is not set.
  fs::path expand() const;

  std::string variable;
  std::string rest;
};

// A tar file, compressed or not, or a zip file.
bool is_archive(const fs::path& path);

fs::path home_folder();

}  // namespace trawl
