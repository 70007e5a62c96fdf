// Reads a suite file, and expands each [[test]] into rows.

#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "common/whole_file.hpp"
#include "suite/matrix.hpp"

namespace verbench::tools::suite {
namespace {

/// The program, if the entry has one, and then its options or its matrix.
std::vector<field> axes_of(const toml::table& entry) {
  check_keys(entry, {"name", "program", "options", "limits", "command", "matrix", "timeout",
                     "skip_if", "compare", "each_device", "required"});
  const field program(entry, "program");
  if (static_cast<bool>(program) == entry.contains("command"))
    throw_at(entry.source(), "a test needs either 'program' or 'command'");
  if (!program) {
    for (const field& misplaced :
         {field(entry, "options"), field(entry, "limits"), field(entry, "compare")}) {
      if (misplaced)
        misplaced.reject("goes with 'program'", "a command has 'matrix', and its exit code");
    }
    return field(entry, "matrix").members();
  }
  if (const field matrix(entry, "matrix"); matrix)
    matrix.reject("goes with 'command'", "give a program lists in 'options'");
  std::vector<field> axes = field(entry, "options").members();
  axes.insert(axes.begin(), program);
  return axes;
}

std::chrono::seconds timeout_from(const field& given, std::chrono::seconds otherwise) {
  constexpr std::int64_t week_s = std::int64_t{7} * 24 * 3600;
  return given ? std::chrono::seconds(given.whole(1, week_s)) : otherwise;
}

/// Returns a row for each combination of the entry's lists, and throws if that is over `max_count`.
std::vector<planned_row> expand(const toml::table& entry, const placeholders& run_values,
                                std::chrono::seconds suite_timeout, std::size_t max_count,
                                exclusions& left_out) {
  const std::vector<field> axes = axes_of(entry);
  std::vector<planned_row> rows;
  for (const combination& chosen : combine(entry, axes, max_count)) {
    if (left_out.exclude(chosen)) continue;
    const placeholders values = placeholders_of(chosen, run_values);
    planned_row& row = rows.emplace_back();
    if (const field command(entry, "command"); command) {
      row.words = command_from(command, values);
      row.name = row.words.front() + name_suffix(chosen);
    } else {
      row = program_row(entry, chosen, values);
    }
    row.name = name_from(entry, row.name, values);
    if (row.name.empty()) throw_at(entry.source(), "a test's name is empty");
    row.timeout = timeout_from({entry, "timeout"}, suite_timeout);
    row.required = field(entry, "required").is_true();
    row.skip_if = conditions_from({entry, "skip_if"}, values);
  }
  return rows;
}

/// The devices that an entry has rows for. An empty name stands for the suite's own choice.
std::vector<std::string> devices_of(const toml::table& entry, const placeholders& run_values,
                                    std::span<const std::string> devices) {
  if (!field(entry, "each_device").is_true()) return {""};
  if (devices.empty()) return {run_values.at("device")};
  return {devices.begin(), devices.end()};
}

constexpr std::chrono::seconds default_timeout{180};

}  // namespace

suite_file find_suite(const std::string& name) {
  std::vector<std::string_view> names;
  for (const built_in_suite& each : built_in_suites()) {
    if (each.name == name) return {name, std::string(each.text)};
    names.push_back(each.name);
  }
  try {
    return {name, read_start_of(name, fmt::format("the suite '{}'", name), max_file_bytes + 1)};
  } catch (const error& problem) {
    throw_usage(problem.cause(), fmt::format("name a file, or one of {}", fmt::join(names, ", ")));
  }
}

plan read_plan(const suite_file& file, const placeholders& run_values,
               std::span<const std::string> devices) {
  const toml::table top = parse_toml(file.text, file.name);
  check_keys(top, {"description", "timeout", "bug_report", "exclude", "test", "known_issue"});
  plan made;
  made.name = to_printable(std::filesystem::path(file.name).stem().string());
  if (const field description(top, "description"); description)
    made.description = one_line(description.text());
  if (const field report(top, "bug_report"); report) made.bug_report = report.text();
  exclusions left_out({top, "exclude"});
  const std::chrono::seconds suite_timeout = timeout_from({top, "timeout"}, default_timeout);

  std::set<std::string> names;
  for (const field& entry : field(top, "test").items()) {
    for (const std::string& device : devices_of(entry.table(), run_values, devices)) {
      placeholders values = run_values;
      if (!device.empty()) values["device"] = device;
      for (planned_row& row :
           expand(entry.table(), values, suite_timeout, max_rows - made.rows.size(), left_out)) {
        if (!names.insert(row.name).second) {
          throw_at(entry.value->source(), fmt::format("two rows are named '{}'", row.name),
                   device.empty() ? R"(tell them apart with a 'name', such as "{program} small")"
                                  : "tell them apart with a 'name' that has {device}");
        }
        row.device = device;
        made.rows.push_back(std::move(row));
      }
    }
  }
  left_out.check_all_used();
  if (made.rows.empty()) throw_usage(file.name + ":1: the suite has no tests", "add a [[test]]");
  for (const field& entry : field(top, "known_issue").items())
    made.known_issues.push_back(known_issue_from(entry));
  return made;
}

}  // namespace verbench::tools::suite
