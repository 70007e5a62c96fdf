#pragma once
// Flag parsing that the OSU and IMB tests share.

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/command_line.hpp"
#include "mpi/benchmarks/arguments.hpp"

namespace verbench::tools::mpi::benchmarks {

using flag_setter = std::function<void(const flag_value&, arguments&)>;

/// A `flag`, and the tests that it applies to.
struct test_flag {
  std::function<bool(const test_info&)> applies_to;
  char letter;
  std::string name;
  std::string_view argument;
  std::string help;
  flag_setter set;
};

/// One suite's flags, followed by those that every test has. They write to `args`.
class flag_table {
 public:
  flag_table(arguments& args, std::vector<test_flag> rows);
  flag_table(const flag_table&) = delete;
  flag_table& operator=(const flag_table&) = delete;

  [[nodiscard]] std::span<const flag> all() const { return flags_; }
  [[nodiscard]] std::vector<flag> flags_for(std::span<const test_info* const> tests) const;
  [[nodiscard]] bool was_given(std::string_view name) const { return given_.contains(name); }

  /// Throws if a flag was given that applies to none of `tests`.
  void check_against(std::span<const test_info* const> tests) const;

 private:
  std::vector<test_flag> rows_;
  std::vector<flag> flags_;
  std::map<std::string, std::string, std::less<>> given_;  ///< From a name to how it was typed.
};

inline bool any_test(const test_info& /*unused*/) { return true; }
inline bool is_collective(const test_info& each) { return each.pattern == pattern::collective; }

/// A whole number from `min` to `max`.
int number_between(const flag_value& given, int min, int max = max_count);

flag_setter set_number(auto arguments::* field, int min, int max = max_count) {
  return [=](const flag_value& given, arguments& args) {
    args.*field = number_between(given, min, max);
  };
}

inline flag_setter set_true(bool arguments::* field) {
  return [=](const flag_value& /*given*/, arguments& args) { args.*field = true; };
}

/// A size in bytes that fits an MPI count.
std::uint64_t message_size(const flag_value& given);

/// The lines of a small file, without empty lines and lines that start with '#'.
std::vector<std::string> lines_of_file(const flag_value& given);

/// Ignores letter case. Throws if the suite has no such test.
const test_info& test_named(suite family, std::string_view name);

arguments parse_osu_arguments(std::span<char*> argv);
arguments parse_imb_arguments(suite family, std::span<char*> argv);

}  // namespace verbench::tools::mpi::benchmarks
