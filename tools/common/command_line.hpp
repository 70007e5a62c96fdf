#pragma once
// A table-driven wrapper of getopt_long. A long flag may be shortened to a unique prefix, as
// perftest's users expect, and - and _ are interchangeable in its name.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <verbench/config/reject.hpp>

namespace verbench::tools {

/// A flag and its value, as found on the command line. Each conversion throws for a bad value.
struct flag_value {
  std::string flag;
  std::string_view value;

  /// Decimal, 0x hexadecimal or leading-0 octal, as in perftest.
  [[nodiscard]] std::uint64_t number() const;
  /// A number with an optional suffix for a power of 1024: K, M or G, as in 4k, 4KB or 4KiB.
  [[nodiscard]] std::uint64_t bytes() const;
  /// A number that is not negative, such as 25, 2.5 or 1e9.
  [[nodiscard]] double real() const;
  /// The value, which must not be empty.
  [[nodiscard]] std::string text() const;
  /// The parts of the value between `separator`s.
  [[nodiscard]] std::vector<flag_value> split(char separator) const;
  /// The index of the value among `words`, in any letter case.
  [[nodiscard]] std::size_t one_of(const std::vector<std::string_view>& words) const;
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

/// Finds one long flag in a command line that `parse` may refuse. `name` is written with dashes,
/// and `shortest` is its shortest unique prefix.
std::optional<std::string_view> last_value_in(std::span<char*> arguments, std::string_view name,
                                              std::string_view shortest);

/// "-x" if the flag has a letter, and otherwise "--name".
std::string spelling(const flag& entry);

/// The lines of --help, one for each flag.
std::string describe(std::span<const flag> table);

}  // namespace verbench::tools
