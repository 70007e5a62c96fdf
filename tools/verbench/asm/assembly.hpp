#pragma once
// Parses the output of GCC and Clang with -S: x86-64 in AT&T or Intel syntax, and AArch64.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace verbench::tools::assembly {

struct source_line {
  std::string file;
  std::size_t line = 0;  ///< Counts from 1. 0 if unknown.

  friend bool operator==(const source_line&, const source_line&) = default;
};

/// Where control goes after an instruction. A `branch` is a conditional jump.
enum class flow : std::uint8_t { next, branch, jump, call, stop };

struct instruction {
  std::string mnemonic;
  std::string operands;
  flow goes = flow::next;
  std::string target;  ///< A label or a symbol. Empty for an indirect jump or call.
  source_line from;    ///< Code from the standard library gets the line before it.
};

struct function {
  std::vector<instruction> code;
  std::map<std::string, std::size_t, std::less<>> labels;  ///< Indices into `code`.
};

struct translation_unit {
  std::string compiler;  ///< Its name and version, from .ident.
  std::map<std::string, function, std::less<>> functions;
  std::map<std::string, std::string, std::less<>> aliases;  ///< For functions that were merged.
};

translation_unit read_assembly(std::string_view text);

/// Demangles a symbol, and drops its template arguments, its parameters and our namespace.
std::string short_name(const std::string& symbol);

}  // namespace verbench::tools::assembly
