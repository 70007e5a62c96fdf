#pragma once
// Output and exit codes of the programs.

#include <functional>
#include <string_view>

namespace verbench::tools {

/// Writes to stdout without buffering, so that a pipe sees each row at once.
void print(std::string_view text);
/// Like `print`, but it is no failure if the reader has left, as `head -1` does.
void print_if_read(std::string_view text);

/// Reserves stdout for `print_to_stdout`, for `--json -`. `print` then writes to stderr.
void reserve_stdout();
void print_to_stdout(std::string_view text);

/// By default, output waits for a slow reader such as a pager. After this call it fails instead.
void stop_waiting_for_readers();

/// Writes "PROGRAM: TEXT" as one line to stderr.
void say(std::string_view program, std::string_view text);

/// Runs a program's body, and turns what it throws into a line on stderr and an exit code.
int exit_code_of(std::string_view program, const std::function<int()>& body) noexcept;

}  // namespace verbench::tools
