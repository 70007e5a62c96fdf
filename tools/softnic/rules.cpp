#include "rules.hpp"

#include <cstdio>
#include <string>

namespace softnic {

int broke(std::string_view rule, std::string_view detail, int result) {
  static thread_local std::string previous;
  const std::string line = "softnic: rule " + std::string(rule) + ": " + std::string(detail) + "\n";
  if (line != previous) static_cast<void>(std::fputs(line.c_str(), stderr));
  previous = line;
  return result;
}

}  // namespace softnic
