#pragma once
// Compiles instantiations, and finds their hot loops in the assembly.

#include <sys/wait.h>

#include <chrono>
#include <cstdio>
#include <span>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "asm/assembly.hpp"
#include "asm/hot_loop.hpp"
#include "asm/instantiation.hpp"
#include "asm/source_files.hpp"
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

/// Flags can change the target architecture, so the compiled code itself must name it.
inline constexpr std::string_view target_marker = R"(
#if defined(__x86_64__)
extern "C" void target_is_x86_64() {}
#elif defined(__aarch64__)
extern "C" void target_is_aarch64() {}
#endif
)";

inline std::string_view architecture_of(const translation_unit& unit, const std::string& compiler) {
  if (unit.functions.contains("target_is_x86_64")) return "x86-64";
  if (unit.functions.contains("target_is_aarch64")) return "AArch64";
  throw_unsupported(fmt::format("'{}' wrote no assembly for x86-64 or AArch64", compiler),
                    "use GCC or Clang for one of those without -flto, or use --source");
}

/// Our headers come last, so that a -I among the flags can put an edited copy in their place.
inline std::vector<std::string> command_of(const toolchain& tools) {
  std::vector<std::string> command{tools.compiler};
  command.insert(command.end(), tools.flags.begin(), tools.flags.end());
  command.insert(command.end(), {"-I", find_headers(), "-g1", "-S", "-o", "-", "-x", "c++", "-"});
  return command;
}

inline child start_compiler(const toolchain& tools, std::string_view source) {
  std::vector<std::string> command = command_of(tools);
  try {
    return child({.command = std::move(command), .input = source});
  } catch (const error& problem) {
    throw error(problem.kind(), problem.cause(),
                "install that compiler, or name another with --cxx");
  }
}

/// Starts to compile at once, so that several builds can run side by side.
class build {
 public:
  build(toolchain tools, std::span<const instantiation> loops, std::chrono::seconds limit)
      : tools_(std::move(tools)),
        loop_count_(loops.size()),
        limit_(limit),
        until_(detail::after(limit)),
        compiler_(start_compiler(tools_, source_for(loops).append(target_marker))) {}

  /// Passes the compiler's warnings and errors on to stderr. Throws `error` if it failed.
  build_result finish(const std::stop_token& stop) {
    const translation_unit unit = read_assembly(await_assembly(stop));
    build_result result;
    result.description =
        fmt::format("{} {}: {}, for {}", tools_.compiler, fmt::join(tools_.flags, " "),
                    unit.compiler, architecture_of(unit, tools_.compiler));
    for (std::size_t i = 0; i < loop_count_; ++i) {
      std::optional<hot_loop> found = find_hot_loop(unit, entry_symbol(i));
      if (!found) {
        throw_failure(fmt::format("found no hot loop in the output of '{}'", tools_.compiler),
                      "try fewer --flags, or compile the output of --source yourself");
      }
      result.loops.push_back(std::move(*found));
    }
    return result;
  }

 private:
  std::string await_assembly(const std::stop_token& stop) {
    const std::optional<int> status = compiler_.wait(until_, stop);
    detail::throw_if_stopped(stop);
    static_cast<void>(std::fputs(compiler_.err().c_str(), stderr));
    if (!status) {
      throw_failure(fmt::format("'{}' did not finish in {} s", tools_.compiler, limit_.count()),
                    "raise --timeout");
    }
    if (WIFSIGNALED(*status))
      throw_failure(fmt::format("'{}' was ended by signal {}", tools_.compiler, WTERMSIG(*status)));
    if (*status != 0)
      throw_failure(
          fmt::format("'{}' failed with exit code {}", tools_.compiler, WEXITSTATUS(*status)));
    return compiler_.out();
  }

  toolchain tools_;
  std::size_t loop_count_;
  std::chrono::seconds limit_;
  deadline until_;
  child compiler_;
};

}  // namespace verbench::tools::assembly
