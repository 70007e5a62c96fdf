#include "common/output.hpp"

#include <cstdio>
#include <exception>
#include <string>

#include <verbench/error.hpp>

namespace verbench::tools {

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    detail::fail_to("write to standard output");
  }
}

void say(std::string_view program, std::string_view text) {
  const std::string line = std::string(program) + ": " + detail::printable(text) + '\n';
  static_cast<void>(std::fputs(line.c_str(), stderr));
}

int exit_code_of(std::string_view program, const std::function<int()>& body) noexcept {
  try {
    return body();
  } catch (const error& problem) {
    say(program, problem.what());
    return static_cast<int>(problem.kind());
  } catch (const std::exception& problem) {
    say(program, problem.what());
    return static_cast<int>(failure::run_failed);
  }
}

}  // namespace verbench::tools
