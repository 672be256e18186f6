// Where the commands and words of a shell script stand, so that one can be changed in place. Nothing is
// expanded or run.
#pragma once

#include "common/text/text.h"

namespace trawl::analysis {

// A character, and the bytes of the script that give it.
struct ShellLetter {
  char value = 0;
  std::size_t begin = 0;
  std::size_t end = 0;
  // For each string that holds it, from the outermost: its quote, or a backslash if it has none.
  std::string quotes;
};

struct ShellWord {
  // Without its own quotes.
  std::string text;
  std::vector<ShellLetter> letters;
  // As its command has it.
  std::vector<ShellLetter> typed;
};

struct ShellCommand {
  // Without redirections.
  std::vector<ShellWord> words;
  // Where the script's line that it is part of starts, before any continuation.
  std::size_t line_begin = 0;
  // The numbers of that line and of its last continuation.
  int first_line = 0;
  int last_line = 0;
  // For one that is a variable's value, as in ARGS="--lr 1" or ARGS=(--lr 1).
  std::string variable;
  // For one that is the string of a `bash -c`: the words of the commands around it.
  Strings around;
};

// With those in the strings of `bash -c` and in assignments.
std::vector<ShellCommand> shell_commands(const std::string& script);

// Empty unless it is NAME=VALUE.
std::string assigned_variable(const std::string& word);

// As shell_quote does, but the '=' of an option needs no quotes.
std::string shell_line(const Strings& words);

// Each of these takes words, and returns the changed script.
std::string insert_before(const std::string& script, const ShellWord& word, const Strings& words);
std::string insert_after(const std::string& script, const ShellWord& word, const Strings& words);
// Replaces the word from its letter `from` on.
std::string replace_value(const std::string& script, const ShellWord& word, std::size_t from,
                          const std::string& value);

}  // namespace trawl::analysis
