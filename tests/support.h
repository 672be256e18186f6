#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/error.h"
#include "common/os/files.h"

namespace trawl {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// The message of the exception that `action` throws, or "" if it throws none.
template <typename Error = BadInput, typename Action>
std::string complaint_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace trawl
