#include <filesystem>
#include <set>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "common/whole_file.hpp"
#include "suite/matrix.hpp"
#include "suite/plan.hpp"
#include "suite/text.hpp"
#include "suite/toml_reader.hpp"

namespace verbench::tools::suite {
namespace {

constexpr std::chrono::seconds default_timeout{180};

known_issue known_issue_from(const field& entry) {
  check_keys(entry.table(), {"test", "reason", "status", "message", "device", "driver", "network",
                             "kernel", "rdma_core", "firmware"});
  known_issue made;
  for (const field& member : entry.members()) {
    if (member.key == "test") {
      made.test = member.text();
    } else if (member.key == "reason") {
      made.reason = one_line(member.text());
    } else if (member.key == "status") {
      made.status = static_cast<int>(member.whole(1, 255));
    } else if (member.key == "message") {
      made.message = member.text();
    } else {
      made.where.emplace_back(member.key,
                              member.key == "network" ? network_from(member) : member.text());
    }
  }
  if (made.test.empty() || made.reason.empty()) entry.reject("needs a 'test' and a 'reason'");
  return made;
}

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

plan read_plan(const suite_file& file, const placeholders& run_values) {
  const toml::table top = parse_toml(file.text, file.name);
  check_keys(top, {"description", "timeout", "test", "known_issue"});
  plan made;
  made.name = to_printable(std::filesystem::path(file.name).stem().string());
  if (const field description(top, "description"); description)
    made.description = one_line(description.text());
  const std::chrono::seconds suite_timeout = timeout_from({top, "timeout"}, default_timeout);

  std::set<std::string> names;
  for (const field& entry : field(top, "test").items()) {
    for (planned_row& row :
         expand(entry.table(), run_values, suite_timeout, max_rows - made.rows.size())) {
      if (!names.insert(row.name).second) {
        throw_at(entry.value->source(), fmt::format("two rows are named '{}'", row.name),
                 R"(tell them apart with a 'name', such as "{program} small")");
      }
      made.rows.push_back(std::move(row));
    }
  }
  if (made.rows.empty()) throw_usage(file.name + ":1: the suite has no tests", "add a [[test]]");
  for (const field& entry : field(top, "known_issue").items())
    made.known_issues.push_back(known_issue_from(entry));
  return made;
}

}  // namespace verbench::tools::suite
