#include "results/comparison/format.hpp"

#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "results/model/fabric.hpp"

namespace verbench::tools::results {

std::string section(std::string_view title, const text_lines& items) {
  if (items.empty()) return {};
  std::string text = fmt::format("\n{}:\n", title);
  for (const std::string& item : items) text += "  " + to_printable(item) + '\n';
  return text;
}

text_lines truncated(text_lines all, std::size_t most) {
  if (all.size() <= most) return all;
  const std::size_t others = all.size() - most;
  all.resize(most);
  all.push_back("and " + counted(others, "other"));
  return all;
}

std::string environment_section(const text_lines& items) {
  return items.empty() ? "\nThe environments are the same, as far as both files tell.\n"
                       : section("The environments differ", items);
}

text_lines lines_about(const differences& found) {
  constexpr std::size_t max_tests_named = 3;
  text_lines lines;
  for (const difference& each : found) {
    std::string& line = lines.emplace_back(each.text());
    if (each.places.size() > max_tests_named) {
      line += fmt::format("  [ {} tests ]", each.places.size());
    } else if (!each.places.empty()) {
      line += fmt::format("  [ {} ]", fmt::join(each.places, ", "));
    }
  }
  return lines;
}

std::string other_memory_text(std::string_view test, const test_memory& older,
                              const test_memory& newer) {
  const difference found = memory_difference(older, newer);
  return fmt::format("the memory of {} differs ({} -> {}); --ignore-memory compares it anyway",
                     test, *found.older, *found.newer);
}

bool ran_on_software_device(const saved_result& result) {
  return result.fabric ? result.fabric->has_software_device()
                       : value_of(result.local, "software") == "true";
}

std::string file_heading(std::string_view side, const saved_result& result) {
  std::string about = "a benchmark";
  if (result.kind == origin::suite) about = "suite " + result.suite;
  if (result.kind == origin::log) about = result.printed_by + "'s text";
  if (result.fabric)
    about = fmt::format("fabric, {} on {}", result.fabric->title(),
                        counted(result.fabric->ranks.size(), "rank"));
  if (!result.started.empty()) about += ", started " + result.started;
  if (ran_on_software_device(result)) about += ", on a software device";
  if (!result.finished) about += ", UNFINISHED";
  return to_printable(fmt::format("{}: {} ({})", side, result.source, about)) + '\n';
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
