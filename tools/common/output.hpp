#pragma once
// How the programs speak and end.

#include <functional>
#include <string_view>

namespace verbench::tools {

/// To stdout, at once, so that a pipe sees each row as it comes.
void print(std::string_view text);

/// Keeps stdout for `print_to_stdout`, as `--json -` asks. `print` then goes to stderr.
void reserve_stdout();
void print_to_stdout(std::string_view text);

/// Output waits for a slow reader, such as a pager, until this is called. Then it fails instead.
void stop_waiting_for_readers();

/// One line to stderr, behind the program's name.
void say(std::string_view program, std::string_view text);

/// Runs a program's body, and turns what it throws into a line on stderr and an exit code.
int exit_code_of(std::string_view program, const std::function<int()>& body) noexcept;

}  // namespace verbench::tools
