#pragma once
// The hot loop is each instruction that can run again without a call to a cold helper between.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "asm/assembly.hpp"

namespace verbench::tools::inspect {

/// One of the loops that make up the hot loop. Its numbers are indices into the function's code.
struct cycle {
  std::size_t head = 0;
  std::vector<std::size_t> members;  ///< In order, with those of the cycles within it.
  std::size_t depth = 0;
  std::size_t shortest_lap = 0;  ///< The fewest instructions from `head` to `head`.
  bool innermost = true;
};

struct hot_loop {
  function whole;
  std::vector<cycle> cycles;  ///< Each comes just before those within it.
};

/// Follows the calls from `entry` to the kernel's timed function, and finds the cycles there.
std::optional<hot_loop> find_hot_loop(const translation_unit& unit, const std::string& entry);

/// A cycle's name, by its index: A, B, C and so on.
std::string letter_of(std::size_t index);

}  // namespace verbench::tools::inspect
