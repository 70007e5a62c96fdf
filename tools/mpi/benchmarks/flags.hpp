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

namespace verbench::tools::mpi::level {

/// Flags that each suit some of the tests. None is accepted only to be ignored.
class flag_table {
 public:
  using scope = std::function<bool(const test&)>;

  /// Starts with the flags that every test has.
  explicit flag_table(request& asked);
  flag_table(const flag_table&) = delete;
  flag_table& operator=(const flag_table&) = delete;
  ~flag_table() = default;

  void add(scope suits, flag entry);

  [[nodiscard]] std::span<const flag> all() const { return flags_; }
  [[nodiscard]] std::vector<flag> suiting(std::span<const test* const> tests) const;
  [[nodiscard]] bool was_given(std::string_view name) const;

  /// Refuses a flag that was given and suits none of `tests`.
  void check_against(std::span<const test* const> tests) const;

 private:
  std::vector<flag> flags_;
  std::vector<scope> scopes_;
  std::vector<std::string> given_as_;  ///< Empty for a flag that was not given.
};

inline bool any_test(const test& /*unused*/) { return true; }

/// A whole number from `least` to `most`.
int number_between(const flag_value& given, int least, int most = largest_count);

/// A size that MPI can count.
std::uint64_t message_size(const flag_value& given);

/// The lines of a small file, but for empty ones and those that start with '#'.
std::vector<std::string> lines_of_file(const flag_value& given);

/// In any letter case. Refuses a name that the suite lacks.
const test& test_named(suite family, std::string_view name);

request read_osu_request(std::span<char*> arguments);
request read_imb_request(suite family, std::span<char*> arguments);

}  // namespace verbench::tools::mpi::level
