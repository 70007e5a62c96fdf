#include "results/comparison/format.hpp"

#include <cmath>

#include <fmt/format.h>

#include <verbench/error.hpp>

namespace verbench::tools::results {

std::string section(std::string_view title, const text_lines& items) {
  if (items.empty()) return {};
  std::string text = fmt::format("\n{}:\n", title);
  for (const std::string& item : items) text += "  " + to_printable(item) + '\n';
  return text;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string environment_section(const text_lines& differences) {
  return differences.empty() ? "\nThe environments are the same, as far as both files tell.\n"
                             : section("The environments differ", differences);
}

std::string figure_text(double value) {
  if (value >= 999.5 && value < 1e13) return fmt::format("{:.0f}", value);
  return value == 0 ? "0" : fmt::format("{:#.4g}", value);
}

std::string percent_text(double ratio) {
  if (std::isinf(ratio)) return "from 0";
  return ratio >= 100 ? fmt::format("{:.3g}x", ratio) : fmt::format("{:+.1f}%", (ratio - 1) * 100);
}

}  // namespace verbench::tools::results
