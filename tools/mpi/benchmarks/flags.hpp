#pragma once
// Flag parsing that the OSU and IMB tests share.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/command_line.hpp"
#include "mpi/benchmarks/arguments.hpp"

namespace verbench::tools::mpi::benchmarks {

/// Flags, each with the tests that it applies to. A flag that would have no effect is rejected.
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

  /// Throws if a flag was given that applies to none of `tests`.
  void check_against(std::span<const test_info* const> tests) const;

 private:
  std::vector<flag> flags_;
  std::vector<scope> scopes_;
  std::vector<std::string> given_as_;  ///< Empty for a flag that was not given.
};

inline bool any_test(const test_info& /*unused*/) { return true; }

/// A whole number from `least` to `most`.
int number_between(const flag_value& given, int min, int max = max_count);

/// A size in bytes that fits an MPI count.
std::uint64_t message_size(const flag_value& given);

/// The lines of a small file, without empty lines and lines that start with '#'.
std::vector<std::string> lines_of_file(const flag_value& given);

/// Ignores letter case. Throws if the suite has no such test.
const test_info& test_named(suite family, std::string_view name);

arguments parse_osu_arguments(std::span<char*> argv);
arguments parse_imb_arguments(suite family, std::span<char*> argv);

}  // namespace verbench::tools::mpi::benchmarks
