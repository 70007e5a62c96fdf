#include "suite/arguments.hpp"

#include <filesystem>
#include <map>

#include <fmt/format.h>

#include <verbench/config/check_options.hpp>

#include "bench/port_flags.hpp"
#include "bench/values.hpp"
#include "common/command_line.hpp"
#include "common/whole_file.hpp"
#include "suite/suite_file.hpp"

namespace verbench::tools::suites {
namespace {

std::vector<flag> flags_for(order& made, options::number& rounds, bool& judges) {
  options& to = made.link.opts;
  const auto instead = [&](order::action other) {
    return [&made, other](const flag_value& /*given*/) { made.wanted = other; };
  };
  std::vector<flag> table{
      {0, "loopback", "", "Run both ends on this host",
       [&](const flag_value& /*given*/) { made.link.loopback = true; }},
      {'p', "port", "N", "The port of verbench serve on HOST (18515)",
       [&](const flag_value& given) { to.control_port = given.number(); }},
      {0, "token-file", "FILE", "A copy of the server's",
       [&](const flag_value& given) {
         if (is_stream(given.text()))
           throw_usage("--token-file cannot be a pipe, since each row reads it", "name a file");
         to.token = token_from(given);
         made.token_file = given.text();
       }},
      {0, "repeat", "N", "Run the whole suite N times, for verbench compare (1)",
       [&](const flag_value& given) { rounds = given.number(); }},
      {0, "json", "FILE", "Write every result there, after each row; - is stdout",
       [&](const flag_value& given) { made.json_path = given.text(); }},
      {0, "junit", "FILE", "Write JUnit XML there, after each row; - is stdout",
       [&](const flag_value& given) { made.junit_path = given.text(); }},
      {0, "baseline", "FILE", "Compare with that result, and exit 3 on a regression",
       [&](const flag_value& given) { made.baseline_path = given.text(); }},
  };
  for (const flag& each : comparing::criteria_flags(made.criteria)) {
    table.push_back(each);
    table.back().apply = [&judges, apply = each.apply](const flag_value& given) {
      judges = true;
      apply(given);
    };
  }
  table.insert(table.end(), {{0, "list", "", "Check the suite and show its rows, but run nothing",
                              instead(order::action::list)},
                             {0, "print", "", "Show the suite's file, as a start for your own",
                              instead(order::action::print)},
                             {'h', "help", "", "Show this", instead(order::action::help)}});
  return with_port_flags(to, table);
}

std::string help_with(std::span<const flag> table) {
  std::string text =
      "Usage: verbench suite NAME|FILE HOST          Against verbench serve on HOST\n"
      "       verbench suite NAME|FILE --loopback    With both ends on this host\n\n"
      "Built in:\n";
  for (const built_in_suite& each : built_in_suites()) {
    const plan rows =
        read_plan(find_suite(std::string(each.name)), placeholders_before_the_run({}));
    text += fmt::format("  {:<10}{}\n", each.name, rows.description);
  }
  return text + "\nFlags:\n" + describe(table);
}

void read_operands(order& made, const std::vector<std::string>& words) {
  if (words.empty()) throw_usage("no suite given", "--help lists those that are built in");
  made.suite = words.front();
  made.link.host = single_host(std::span(words).subspan(1));
  // A row's command would take it for a flag.
  if (made.link.host.value_or("").starts_with('-'))
    throw_usage(fmt::format("'{}' is not a host", *made.link.host));
}

void check_place(const order& made) {
  const benchmark_arguments& link = made.link;
  check_ranges({}, link.opts);
  reject_if_both(link.loopback && link.host, "--loopback", "a host");
  reject_if_missing(!link.host && !link.loopback && link.opts.control_port, "-p", "a host");
  reject_if_missing(!link.host && !made.token_file.empty(), "--token-file", "a host");
  if (link.host && link.opts.control_port == 0U)
    throw_usage("-p 0 suits only a server", "use the port that the server printed");
  if (made.wanted == order::action::run && !link.loopback && !link.host)
    throw_usage("a suite needs a far end",
                "name a host that runs verbench serve, or give --loopback");
}

/// Results are rewritten after each row, so none may take the place of another file that is named.
void check_files(const order& made) {
  std::map<std::filesystem::path, std::string_view> uses;
  const auto claim = [&](std::string_view flag, const std::string& path, bool written) {
    if (written) check_writable(flag, path);
    std::error_code absent;
    const auto [earlier, is_new] = uses.emplace(
        std::filesystem::weakly_canonical(std::filesystem::absolute(path), absent), flag);
    if (written && !is_new)
      throw_usage(fmt::format("{} would overwrite the file of {}", flag, earlier->second),
                  "name another");
  };
  if (std::error_code absent; std::filesystem::exists(made.suite, absent))
    claim("the suite", made.suite, false);
  if (!made.token_file.empty()) claim("--token-file", made.token_file, false);
  if (made.baseline_path) claim("--baseline", *made.baseline_path, false);
  if (made.json_path) claim("--json", *made.json_path, true);
  if (made.junit_path) claim("--junit", *made.junit_path, true);
}

}  // namespace

std::vector<std::string> order::command_for(const planned_row& row) const {
  if (row.kind == row_kind::command) return row.words;
  std::vector<std::string> words{row.words.front()};
  const auto add = [&](std::string_view flag, const options::number& value) {
    if (value) words.push_back(fmt::format("--{}={}", flag, *value));
  };
  // The file's own options come later, and so prevail.
  if (!link.opts.device.empty()) words.push_back("--ib-dev=" + link.opts.device);
  add("ib-port", link.opts.device_port);
  if (row.kind == row_kind::benchmark) add("gid-index", link.opts.gid_index);
  words.insert(words.end(), row.words.begin() + 1, row.words.end());
  if (row.kind == row_kind::port_check) {
    words.insert(words.begin(), "verbench");
  } else if (link.host) {
    add("port", link.opts.control_port);
    if (!token_file.empty()) words.push_back("--token-file=" + token_file);
    if (row.by_rdma_cm) words.emplace_back("--control_by_tcp");
    words.push_back(*link.host);
  } else if (link.loopback) {
    words.emplace_back("--loopback");
  }
  return words;
}

placeholders placeholders_before_the_run(const order& given) {
  const std::string& device = given.link.opts.device;
  return {{"host", given.link.host.value_or("{host}")},
          {"hosts", "{hosts}"},
          {"device", device.empty() ? "{device}" : device},
          {"json", std::string(json_mark)}};
}

order read_order(std::span<char*> arguments) {
  order made;
  options::number rounds;
  bool judges = false;
  const std::vector<flag> table = flags_for(made, rounds, judges);
  const std::vector<std::string> operands = parse(arguments, table);
  if (made.wanted == order::action::help) {
    made.help = help_with(table);
    return made;
  }
  read_operands(made, operands);
  check_range("--repeat", rounds, 1, 100);
  made.rounds = detail::or_default(rounds, 1);
  reject_if_missing(judges && !made.baseline_path, "a flag for comparing", "--baseline");
  reject_if_both(made.wanted != order::action::run &&
                     (rounds || made.json_path || made.junit_path || made.baseline_path),
                 "--list or --print", "--repeat, --json, --junit or --baseline");
  check_place(made);
  check_files(made);
  return made;
}

}  // namespace verbench::tools::suites
