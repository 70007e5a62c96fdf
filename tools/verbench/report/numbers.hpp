#pragma once
// Formats numbers for display.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace verbench::tools::report {

/// A typical value, with the minimum and maximum of the values that it summarises.
struct value_range {
  double middle = 0;
  double low = middle;
  double high = middle;

  [[nodiscard]] value_range times(double factor) const {
    return {middle * factor, low * factor, high * factor};
  }
};

/// To three significant digits, or to the unit if that is finer: 0.0123, 1.50, 12,345.
std::string rounded(double value);

/// With no more digits than it needs: 0.5, 100, 12,345.
std::string compact_number(double value);

/// In the largest unit that divides it: 1,000 B, 64 KiB.
std::string size_name(std::uint64_t bytes);

/// "1 test", "2 tests".
std::string count_of(std::size_t count, std::string_view noun);

}  // namespace verbench::tools::report
