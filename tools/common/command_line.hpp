#pragma once
// getopt_long, driven by a table. Long flags may be shortened, as perftest's users expect, and
// take - and _ alike.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace verbench::tools {

/// A flag as it was found on the line.
struct flag_value {
  std::string flag;
  std::string_view value;

  /// Decimal, 0x hexadecimal or leading-0 octal, as in perftest.
  [[nodiscard]] std::uint64_t number() const;
  /// A number, then perhaps K, M or G in either case, alone or with B or iB: powers of 1024.
  [[nodiscard]] std::uint64_t bytes() const;
  /// From 0 up, with a fraction or an exponent if need be.
  [[nodiscard]] double real() const;
  /// The value, which must not be empty.
  [[nodiscard]] std::string text() const;
  /// The parts of the value between `separator`s.
  [[nodiscard]] std::vector<flag_value> split(char separator) const;
  /// The place of the value among `words`, in any letter case.
  [[nodiscard]] std::size_t one_of(std::initializer_list<std::string_view> words) const;
};

struct flag {
  char letter;  ///< 0 for none.
  std::string name;
  std::string_view argument;  ///< Its name in the help. Empty if the flag takes none.
  std::string help;
  std::function<void(const flag_value&)> apply;
  std::string alias{};  ///< Another long name.
};

enum class operands : std::uint8_t { anywhere, end_the_flags };

/// Applies each flag, and returns the other words. Throws `error` on bad usage.
std::vector<std::string> parse(std::span<char*> arguments, std::span<const flag> table,
                               operands placement = operands::anywhere);

/// -x where there is a letter, else --name.
std::string spelling(const flag& entry);

std::string describe(std::span<const flag> table);

// Each of these throws `error` for bad usage if its condition holds.
void reject_if_both(bool both_given, std::string_view one_flag, std::string_view other_flag);
void reject_if_missing(bool missing, std::string_view given_flag, std::string_view needed_flag);

/// Throws `error` for bad usage if the flag was given a value outside `least` to `most`.
void check_range(std::string_view flag_name, std::optional<std::uint64_t> value,
                 std::uint64_t least, std::uint64_t most);

}  // namespace verbench::tools
