// The two kinds of error, which differ in the exit status that they give.
#pragma once

#include <stdexcept>

namespace trawl {

// Something went wrong at run time: exit status 1.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The command line or a file that the user wrote is wrong: exit status 2.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace trawl
