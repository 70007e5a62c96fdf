#include "bench/values.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <sstream>

#include <fmt/format.h>

#include <verbench/config/option_table.hpp>
#include <verbench/variant/names.hpp>

#include "common/whole_file.hpp"

namespace verbench::tools {
namespace {

/// Reads hexadecimal after 0x, and otherwise `base`. Empty if the text is not a number that fits.
template <class Number>
std::optional<Number> parse_number(std::string_view text, int base) {
  if (text.starts_with("0x") || text.starts_with("0X")) {
    text.remove_prefix(2);
    base = 16;
  }
  Number value{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (problem != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

template <class Bytes>
std::optional<Bytes> parse_colon_separated(const flag_value& given, int base) {
  Bytes bytes{};
  const std::vector<flag_value> parts = given.split(':');
  if (parts.size() != bytes.size()) return std::nullopt;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = parse_number<std::uint8_t>(parts[i].value, base);
    if (!byte) return std::nullopt;
    bytes[i] = *byte;
  }
  return bytes;
}

std::uint32_t size_from(const flag_value& given) {
  const option_range range = descriptor_of(&options::size).range;
  check_range(given.flag, given.bytes(), range.least, range.most);
  return static_cast<std::uint32_t>(given.bytes());
}

using unit = std::pair<std::string_view, double>;

/// A number times the factor of the unit that follows it. Empty if the text is not that.
std::optional<double> in_units(std::string_view text, std::span<const unit> units) {
  double value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  const auto found =
      std::ranges::find(units, std::string_view(end, text.data() + text.size()), &unit::first);
  if (problem != std::errc{} || found == units.end() || !(value >= 0 && value <= 1e18))
    return std::nullopt;
  return value * found->second;
}

}  // namespace

std::vector<std::uint32_t> sizes_from(const flag_value& given) {
  std::vector<std::uint32_t> sizes;
  for (const flag_value& part : given.split(',')) {
    const std::vector<flag_value> ends = part.split(':');
    const std::uint32_t last = size_from(ends.back());
    if (ends.size() > 2 || size_from(ends.front()) > last) {
      throw_usage(fmt::format("{} '{}' is not a range of sizes", given.flag, part.value),
                  "write the smaller size first, as in 1K:1M");
    }
    for (std::uint32_t size = size_from(ends.front()); size < last; size *= 2)
      sizes.push_back(size);
    sizes.push_back(last);
  }
  return sizes;
}

request_class class_from(const flag_value& given, bool with_weight) {
  const std::vector<flag_value> parts = given.split(':');
  if (parts.size() < 2 || parts.size() > (with_weight ? 3 : 2)) {
    throw_usage(fmt::format("{} '{}' is not {}", given.flag, given.value,
                            with_weight ? "VERB:SIZE:WEIGHT" : "VERB:SIZE"),
                with_weight ? "write one such as read:64:90" : "write one such as read:64");
  }
  std::vector<std::string_view> verbs;
  for (std::uint8_t i = 0; static_cast<verb_kind>(i) != verb_kind::mix; ++i)
    verbs.push_back(name(static_cast<verb_kind>(i)));
  const auto verb = static_cast<verb_kind>(parts[0].one_of(verbs));
  const std::string what = fmt::format("{} {}: the", given.flag, given.value);
  const std::uint32_t size = size_from({what + " size", parts[1].value});
  const std::uint64_t weight =
      parts.size() == 3 ? flag_value{what + " weight", parts[2].value}.number() : 1;
  check_range(what + " weight", weight, 1, max_weight);
  return {verb, size, static_cast<std::uint32_t>(weight)};
}

std::uint64_t rate_from(const flag_value& given) {
  constexpr auto units =
      std::to_array<unit>({{"", 1}, {"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {"G", 1e9}});
  const std::optional<double> rate = in_units(given.value, units);
  if (!rate || *rate > 1e18 || std::abs(*rate - std::round(*rate)) > 1e-3) {
    throw_usage(fmt::format("{} '{}' is not a whole number of requests per second", given.flag,
                            given.value),
                "use one such as 20000, 500k or 1.5M");
  }
  return static_cast<std::uint64_t>(std::llround(*rate));
}

latency_slo slo_from(const flag_value& given) {
  constexpr auto no_unit = std::to_array<unit>({{"", 1}});
  constexpr auto times = std::to_array<unit>({{"ns", 1e-3}, {"us", 1}, {"ms", 1e3}, {"s", 1e6}});
  const std::vector<flag_value> parts = given.split('=');
  if (parts.size() == 2 && parts[0].value.starts_with('p')) {
    const std::optional<double> percentile = in_units(parts[0].value.substr(1), no_unit);
    const std::optional<double> limit_us = in_units(parts[1].value, times);
    if (percentile && limit_us) return {*percentile, *limit_us};
  }
  throw_usage(fmt::format("{} '{}' is not a percentile and a time", given.flag, given.value),
              "write one such as p99=20us or p99.9=1.5ms; the time is in ns, us, ms or s");
}

mac_address mac_from(const flag_value& given) {
  if (const auto mac = parse_colon_separated<mac_address>(given, 16)) return *mac;
  throw_usage(fmt::format("{} '{}' is not a MAC address", given.flag, given.value),
              "use XX:XX:XX:XX:XX:XX");
}

ip_address ip_from(const flag_value& given) {
  if (const auto ip = parse_ip(std::string(given.value))) return *ip;
  throw_usage(fmt::format("{} '{}' is not an IP address", given.flag, given.value),
              "use one such as 192.0.2.1 or 2001:db8::1");
}

gid group_from(const flag_value& given) {
  if (const auto group = parse_colon_separated<gid>(given, 10)) return *group;
  if (const auto ip = parse_ip(std::string(given.value))) return *ip;
  throw_usage(fmt::format("{} '{}' is not a multicast group", given.flag, given.value),
              "use 16 bytes separated by colons, or an IP address");
}

std::vector<std::uint32_t> list_from(const flag_value& given, std::uint64_t most) {
  std::vector<std::uint32_t> numbers;
  for (const flag_value& part : given.split(',')) {
    const std::vector<flag_value> ends = part.split('-');
    const std::uint64_t first = ends.front().number();
    const std::uint64_t last = ends.back().number();
    if (ends.size() > 2 || first > last || last > most || numbers.size() > max_option_items) {
      throw_usage(fmt::format("{} '{}' is not a valid list", given.flag, given.value),
                  fmt::format("use numbers up to {}, such as 0-3,8", most));
    }
    for (std::uint64_t each = first; each <= last; ++each)
      numbers.push_back(static_cast<std::uint32_t>(each));
  }
  return numbers;
}

std::vector<std::uint8_t> pattern_from(const flag_value& given) {
  constexpr std::size_t max_file_bytes = 1 << 17;
  constexpr std::size_t max_words = max_option_items / 4;
  const std::string what = fmt::format("{} '{}'", given.flag, given.value);
  std::string text = read_start_of(given.text(), what, max_file_bytes + 1);
  const bool too_long = text.size() > max_file_bytes;
  std::ranges::replace(text, ',', ' ');

  std::vector<std::uint8_t> bytes;
  std::istringstream words(text);
  for (std::string word; !too_long && words >> word;) {
    const auto value = parse_number<std::uint32_t>(word, 16);
    if (!value) {
      throw_usage(fmt::format("{}: word {}, '{}', is not a 32-bit hexadecimal number", what,
                              (bytes.size() / 4) + 1, word.substr(0, 20)),
                  "write words such as 0xaaaaaaaa,0x55555555, in ASCII or UTF-8");
    }
    for (int shift = 24; shift >= 0; shift -= 8)
      bytes.push_back(static_cast<std::uint8_t>(*value >> shift));
  }
  if (bytes.empty() || bytes.size() > 4 * max_words)
    throw_usage(fmt::format("{} must hold 1 to {} words, in at most {} bytes", what, max_words,
                            max_file_bytes));
  return bytes;
}

std::string token_from(const flag_value& given) {
  constexpr std::string_view blank = " \t\r\n";
  const std::string what = fmt::format("{} '{}'", given.flag, given.value);
  std::string token = read_start_of(given.text(), what, 2 * max_token_bytes);
  token.erase(token.find_last_not_of(blank) + 1);
  token.erase(0, token.find_first_not_of(blank));
  if (token.empty() || token.size() > max_token_bytes || to_printable(token) != token) {
    throw_usage(
        fmt::format("{} must hold one line of 1 to {} ASCII characters", what, max_token_bytes),
        "make one with: head -c 24 /dev/urandom | base64");
  }
  return token;
}

}  // namespace verbench::tools
