#pragma once
// Compiles instantiations, and finds their hot loops in the assembly.

#include <chrono>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "asm/hot_loop.hpp"
#include "asm/instantiation.hpp"
#include "common/child.hpp"

namespace verbench::tools::assembly {

struct toolchain {
  std::string compiler = "c++";
  std::vector<std::string> flags{"-std=c++20", "-O2"};  ///< A later one overrides an earlier one.
};

struct build_result {
  std::string description;  ///< The command, the compiler's version and the target, in one line.
  std::vector<hot_loop> loops;
};

/// Starts to compile at once, so that several builds can run side by side.
class build {
 public:
  build(toolchain tools, std::span<const instantiation> loops, std::chrono::seconds limit);

  /// Passes the compiler's warnings and errors on to stderr. Throws `error` if it failed.
  build_result finish(const std::stop_token& stop);

 private:
  std::string await_assembly(const std::stop_token& stop);

  toolchain tools_;
  std::size_t loop_count_;
  std::chrono::seconds limit_;
  deadline until_;
  child compiler_;
};

}  // namespace verbench::tools::assembly
