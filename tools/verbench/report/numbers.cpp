#include "report/numbers.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

namespace verbench::tools::report {
namespace {

std::string with_commas(std::string number) {
  for (std::size_t end = std::min(number.find('.'), number.size()); end > 3; end -= 3)
    number.insert(end - 3, 1, ',');
  return number;
}

bool needs_exponent(double value) { return value < 1e-6 || value >= 1e12; }

}  // namespace

std::string rounded(double value) {
  if (value == 0) return "0";
  if (needs_exponent(value)) return fmt::format("{:.3g}", value);
  const int decimals = std::max(0, 2 - static_cast<int>(std::floor(std::log10(value))));
  return with_commas(fmt::format("{:.{}f}", value, decimals));
}

std::string compact_number(double value) {
  std::string number = rounded(value);
  if (needs_exponent(value) || number.find('.') == std::string::npos) return number;
  number.erase(number.find_last_not_of('0') + 1);
  if (number.ends_with('.')) number.pop_back();
  return number;
}

std::string size_name(std::uint64_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0; bytes /= 1024) ++unit;
  return fmt::format("{} {}", with_commas(std::to_string(bytes)), units.at(unit));
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(std::to_string(count)), noun, count == 1 ? "" : "s");
}

}  // namespace verbench::tools::report
