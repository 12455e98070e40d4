#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

/// An option `--name N`. What `value` holds beforehand is its default.
struct number_option {
  const char* name;
  int* value;
  const char* help;
  int least = 1;
  int most = std::numeric_limits<int>::max();
};

/// What a program takes on its command line.
struct command_line {
  const char* usage;
  std::vector<number_option> options;
  std::size_t least_operands = 0;
  std::size_t most_operands = least_operands;

  /// Stores the options and returns the operands. Call it first: it exits with 0 after `--help`, and with 2 after
  /// explaining a mistake.
  std::vector<std::string> parse(int argc, char** argv) const;
};
