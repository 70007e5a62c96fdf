#pragma once
// Reads what GCC and Clang write with -S, for x86-64 in either syntax and for AArch64.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace verbench::tools::inspect {

struct place {
  std::string file;
  std::size_t line = 0;  ///< From 1. 0 where the compiler names none.

  friend bool operator==(const place&, const place&) = default;
};

/// Where control goes after an instruction. Only a `branch` has two ways to go.
enum class flow : std::uint8_t { onward, branch, jump, call, stop };

struct instruction {
  std::string mnemonic;
  std::string operands;
  flow goes = flow::onward;
  std::string target;  ///< A label or a symbol. Empty if it is found at run time.
  place from;          ///< Code from the C++ library counts towards the line before it.
};

struct function {
  std::vector<instruction> code;
  std::map<std::string, std::size_t, std::less<>> labels;  ///< Indices into `code`.
};

struct translation_unit {
  std::string compiler;  ///< As it signs its work.
  std::map<std::string, function, std::less<>> functions;
  std::map<std::string, std::string, std::less<>> aliases;  ///< For functions that were merged.
};

translation_unit read_assembly(std::string_view text);

/// A symbol as it is written in C++, less its template arguments, parameters and our namespace.
std::string short_name(const std::string& symbol);

}  // namespace verbench::tools::inspect
