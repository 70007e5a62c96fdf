// What --list prints: every command that a suite may run.

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "common/command_line.hpp"
#include "common/escape.hpp"
#include "suite/arguments.hpp"
#include "suite/output.hpp"

namespace verbench::tools::suite {
namespace {

/// Such as "helper on the server: rping -s".
std::string listed(std::string_view purpose, role on, std::vector<std::string> words) {
  std::ranges::transform(words, words.begin(), shell_word);
  std::string label(purpose);
  if (on == role::server) label += label.empty() ? "on the server" : " on the server";
  return fmt::format("    {}{}{}\n", label, label.empty() ? "" : ": ", fmt::join(words, " "));
}

std::string listed(std::string_view purpose, const step& command) {
  return listed(purpose, command.on, command.words);
}

std::string row_listing(const arguments& args, const plan& planned, const planned_row& row) {
  std::string text = row.name + (row.changes ? "    [ changes the hosts ]\n" : "\n");
  for (const std::size_t needed : row.needs)
    text += fmt::format("    needs: {}\n", planned.rows[needed].name);
  for (const step& probe : row.skip_if.failing_commands) text += listed("skip_if", probe);
  for (const step& each : row.steps) text += listed(is_test(row.kind) ? "set-up" : "", each);
  for (const helper& each : row.helpers) {
    text += listed("helper", each.process);
    if (each.ready_command) text += listed("ready_command", *each.ready_command);
  }
  return is_test(row.kind) ? text + listed("", row.on, args.command_for(row)) : text;
}

std::string script_listing(const listed_script& script) {
  std::string text = fmt::format(
      "\nThe script '{}' of the suite {}{}:\n", script.name, script.suite,
      script.name == common_script ? ", which comes before each of its other scripts" : "");
  const std::string_view body = script.text;
  for (const flag_value& line :
       flag_value{"", body.substr(0, body.find_last_not_of("\r\n") + 1)}.split('\n')) {
    const std::string safe = legible(line.value);
    text += safe.empty() ? "\n" : "    " + safe + '\n';
  }
  return text;
}

}  // namespace

std::string listing(const arguments& args, const plan& planned) {
  std::string text;
  for (const planned_row& row : planned.rows) text += row_listing(args, planned, row);
  if ((args.remote_shell || std::ranges::any_of(planned.rows, &planned_row::uses_server)) &&
      std::ranges::any_of(planned.rows, &planned_row::is_benchmark) && !args.link.loopback)
    text += "\nOn the server, if none is running: verbench serve, with a token\n";
  for (const listed_script& script : planned.scripts) text += script_listing(script);
  return text;
}

}  // namespace verbench::tools::suite
