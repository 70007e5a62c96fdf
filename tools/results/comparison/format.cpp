#include "results/comparison/format.hpp"

#include <array>
#include <cmath>
#include <map>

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

text_lines fact_differences(const facts& older, const facts& newer, bool absence_counts) {
  constexpr std::string_view absent = "(none)";
  std::map<std::string_view, std::array<std::string_view, 2>> by_key;
  for (const auto& [key, value] : older) by_key[key] = {value, absent};
  for (const auto& [key, value] : newer)
    by_key.try_emplace(key, std::array{absent, absent}).first->second.back() = value;
  // The table shows the sizes.
  by_key.erase("sizes_bytes");

  text_lines lines;
  for (const auto& [key, values] : by_key) {
    const auto [before, after] = values;
    if (before != after && (absence_counts || (before != absent && after != absent)))
      lines.push_back(fmt::format("{}: {} -> {}", key, before, after));
  }
  return lines;
}

std::string memory_change(const test_memory& older, const test_memory& newer) {
  // Equal labels can hide that one run is known to have its GPU as source, and the other as target.
  const auto text = [&](const test_memory& memory) {
    if (older.label() != newer.label()) return memory.label();
    return memory.label() + (memory.source.on_gpu() ? " as source" : " as target");
  };
  return fmt::format("{} -> {}", text(older), text(newer));
}

std::string other_memory_text(std::string_view test, const test_memory& older,
                              const test_memory& newer) {
  return fmt::format("the memory of {} differs ({}); --ignore-memory compares it anyway", test,
                     memory_change(older, newer));
}

std::string file_heading(std::string_view side, const saved_result& result) {
  std::string about = "a benchmark";
  if (result.kind == origin::suite) about = "suite " + result.suite;
  if (result.kind == origin::log) about = result.printed_by + "'s text";
  if (result.fabric)
    about = fmt::format("fabric, {} on {}", result.fabric->title(),
                        counted(result.fabric->ranks.size(), "rank"));
  if (!result.started.empty()) about += ", started " + result.started;
  if (result.fabric ? result.fabric->has_software_device()
                    : value_of(result.local, "software") == "true")
    about += ", on a software device";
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
