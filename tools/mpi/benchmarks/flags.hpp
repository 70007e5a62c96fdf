#pragma once
// What the command lines of the two suites share.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/command_line.hpp"
#include "mpi/benchmarks/arguments.hpp"

namespace verbench::tools::mpi::benchmarks {

/// Flags that each suit some of the tests. None is accepted only to be ignored.
class flag_table {
 public:
  using scope = std::function<bool(const test_info&)>;

  /// Starts with the flags that every test has.
  explicit flag_table(arguments& args);
  flag_table(const flag_table&) = delete;
  flag_table& operator=(const flag_table&) = delete;
  ~flag_table() = default;

  void add(scope applies_to, flag entry);

  [[nodiscard]] std::span<const flag> all() const { return flags_; }
  [[nodiscard]] std::vector<flag> flags_for(std::span<const test_info* const> tests) const;
  [[nodiscard]] bool was_given(std::string_view name) const;

  /// Refuses a flag that was given and suits none of `tests`.
  void check_against(std::span<const test_info* const> tests) const;

 private:
  std::vector<flag> flags_;
  std::vector<scope> scopes_;
  std::vector<std::string> given_as_;  ///< Empty for a flag that was not given.
};

inline bool any_test(const test_info& /*unused*/) { return true; }

/// A whole number from `least` to `most`.
int number_between(const flag_value& given, int min, int max = max_count);

/// A size that MPI can count.
std::uint64_t message_size(const flag_value& given);

/// The lines of a small file, but for empty ones and those that start with '#'.
std::vector<std::string> lines_of_file(const flag_value& given);

/// In any letter case. Refuses a name that the suite lacks.
const test_info& test_named(suite family, std::string_view name);

arguments parse_osu_arguments(std::span<char*> argv);
arguments parse_imb_arguments(suite family, std::span<char*> argv);

}  // namespace verbench::tools::mpi::benchmarks
