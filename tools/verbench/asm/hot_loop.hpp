#pragma once
// The hot loop is the instructions that can run again without a call to a cold function between.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "asm/assembly.hpp"

namespace verbench::tools::assembly {

/// One of the nested loops in the hot loop. `head` and `members` are indices into `function::code`.
struct cycle {
  std::size_t head = 0;
  std::vector<std::size_t> members;  ///< In order, including those of its inner loops.
  std::size_t depth = 0;
  std::size_t shortest_pass = 0;  ///< The fewest instructions from `head` to `head`.
  bool innermost = true;
};

struct hot_loop {
  function whole;
  std::vector<cycle> cycles;  ///< Each is followed by its inner loops.
};

/// Follows the calls from `entry` to the kernel's timed function, and finds the cycles there.
std::optional<hot_loop> find_hot_loop(const translation_unit& unit, const std::string& entry);

/// A cycle's name, by its index: A, B, C and so on.
std::string letter_of(std::size_t index);

}  // namespace verbench::tools::assembly
