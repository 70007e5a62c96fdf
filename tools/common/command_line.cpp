#include "common/command_line.hpp"

#include <getopt.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "common/nearest.hpp"

namespace verbench::tools {
namespace {

/// getopt_long's codes for flags without a letter start here.
constexpr int first_long_code = 256;

int code_of(std::span<const flag> table, const flag& entry) {
  return entry.letter != 0 ? entry.letter
                           : first_long_code + static_cast<int>(&entry - table.data());
}

const flag* find(std::span<const flag> table, int code) {
  const auto found =
      std::ranges::find(table, code, [&](const flag& entry) { return code_of(table, entry); });
  return found == table.end() ? nullptr : &*found;
}

/// Removes a number from the start of `text`, and returns it.
std::optional<std::uint64_t> take_number(std::string_view& text) {
  int base = text.starts_with('0') ? 8 : 10;
  if (text.starts_with("0x") || text.starts_with("0X")) {
    base = 16;
    text.remove_prefix(2);
  }
  std::uint64_t value = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (problem != std::errc{}) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return value;
}

std::optional<unsigned> shift_of(std::string unit) {
  std::ranges::transform(unit, unit.begin(), [](unsigned char c) { return std::tolower(c); });
  if (unit.empty() || unit == "b") return 0;
  const std::size_t prefix = std::string_view("kmg").find(unit.front());
  const std::string rest = unit.substr(1);
  if (prefix == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib"))
    return std::nullopt;
  return 10 * (prefix + 1);
}

std::string with_dashes(std::string name) {
  std::ranges::replace(name, '_', '-');
  return name;
}

/// Flags that share a prefix with one that perftest or an earlier release had. A script that
/// shortens the older flag to that prefix must keep working.
bool yields_prefix(const flag& entry) {
  constexpr std::array newer{
      "agent",       "allow-changes", "fail-unclear", "ignore-memory", "paths",      "peer-device",
      "peer_device", "limit_balance", "peer_memory",  "posting",       "prometheus", "remote-shell",
      "unused",      "probe",         "probe_rate",   "probe_same_qp", "probe_sl",   "probe_dscp"};
  // verbench tune had only one flag that starts with --use, before it took those for GPUs.
  constexpr std::array for_gpus{"use_cuda", "use_rocm", "use_data_direct"};
  return std::ranges::find(newer, entry.name) != newer.end() ||
         std::ranges::any_of(for_gpus,
                             [&](const char* start) { return entry.name.starts_with(start); });
}

/// The flag whose name is `typed` or starts with it, if - and _ are interchangeable.
const flag& match_loosely(std::span<const flag> table, std::string_view typed) {
  const std::string wanted = with_dashes(std::string(typed));
  std::vector<std::string> known;
  std::vector<std::string> matches;
  std::vector<const flag*> older;
  const flag* match = nullptr;
  for (const flag& entry : table) {
    const std::string name = with_dashes("--" + entry.name);
    const std::string alias = entry.alias.empty() ? name : with_dashes("--" + entry.alias);
    if (wanted == name || wanted == alias) return entry;
    known.push_back("--" + entry.name);
    if (!name.starts_with(wanted) && !alias.starts_with(wanted)) continue;
    matches.push_back(known.back());
    match = &entry;
    if (!yields_prefix(entry)) older.push_back(&entry);
  }
  if (older.size() == 1) return *older.front();
  if (matches.size() > 1)
    throw_usage(fmt::format("{} is ambiguous", typed),
                fmt::format("use {}", fmt::join(matches, " or ")));
  if (match != nullptr) return *match;
  throw_usage(fmt::format("unknown flag {}", typed),
              fmt::format("the nearest is {}, and --help lists the flags", nearest(typed, known)));
}

[[noreturn]] void throw_unknown_letter(std::span<const flag> table, unsigned char letter) {
  const flag* other_case =
      find(table, std::islower(letter) != 0 ? std::toupper(letter) : std::tolower(letter));
  throw_usage(fmt::format("unknown flag -{}", static_cast<char>(letter)),
              other_case != nullptr
                  ? fmt::format("the nearest is {} (--{}), and --help lists the flags",
                                spelling(*other_case), other_case->name)
                  : "--help lists the flags");
}

[[noreturn]] void throw_wrong_value_count(const flag& entry) {
  if (!entry.argument.empty())
    throw_usage(spelling(entry) + " needs a value",
                fmt::format("use {} {}", spelling(entry), entry.argument));
  throw_usage(fmt::format("--{} takes no value", entry.name),
              fmt::format("use --{} alone", entry.name));
}

/// Handles the long flag that getopt_long has just failed to match. getopt_long tries first, so
/// that a prefix which is unique as typed keeps its meaning.
void apply_loose_match(std::span<const flag> table, std::span<char*> arguments) {
  const std::string_view word = arguments[static_cast<std::size_t>(optind) - 1];
  const std::size_t equals = word.find('=');
  const flag& entry = match_loosely(table, word.substr(0, equals));
  std::optional<std::string_view> value;
  if (equals != std::string_view::npos) {
    value = word.substr(equals + 1);
  } else if (!entry.argument.empty() && std::cmp_less(optind, arguments.size())) {
    value = arguments[static_cast<std::size_t>(optind++)];
  }
  if (value.has_value() == entry.argument.empty()) throw_wrong_value_count(entry);
  entry.apply({spelling(entry), value.value_or("")});
}

}  // namespace

std::string spelling(const flag& entry) {
  return entry.letter != 0 ? std::string{'-', entry.letter} : "--" + entry.name;
}

std::uint64_t flag_value::number() const {
  std::string_view rest = value;
  const std::optional<std::uint64_t> parsed = take_number(rest);
  if (!parsed || !rest.empty())
    throw_usage(fmt::format("{} '{}' is not a whole number that fits", flag, value),
                "use digits only, such as 100 or 0x64");
  return *parsed;
}

std::uint64_t flag_value::bytes() const {
  std::string_view rest = value;
  const std::optional<std::uint64_t> count = take_number(rest);
  const std::optional<unsigned> shift = shift_of(std::string(rest));
  if (!count || !shift || *count > (std::numeric_limits<std::uint64_t>::max() >> *shift)) {
    throw_usage(fmt::format("{} '{}' is not a size", flag, value),
                "use a whole number of bytes, or of K, M or G, such as 4096, 4K or 4KiB");
  }
  return *count << *shift;
}

double flag_value::real() const {
  double parsed = 0;
  const auto [end, problem] = std::from_chars(value.data(), value.data() + value.size(), parsed);
  if (problem != std::errc{} || end != value.data() + value.size() || !std::isfinite(parsed) ||
      parsed < 0)
    throw_usage(fmt::format("{} '{}' is not a number from 0 up", flag, value),
                "use one such as 25 or 2.5");
  return parsed;
}

std::string flag_value::text() const {
  if (value.empty()) throw_usage(flag + " was given an empty name", "give it one, or leave it out");
  return std::string(value);
}

std::vector<flag_value> flag_value::split(char separator) const {
  std::vector<flag_value> parts;
  for (std::size_t start = 0; start <= value.size(); start += parts.back().value.size() + 1)
    parts.push_back({flag, value.substr(start, value.find(separator, start) - start)});
  return parts;
}

std::size_t flag_value::one_of(const std::vector<std::string_view>& words) const {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  const auto found = std::ranges::find_if(words, [&](std::string_view word) {
    return std::ranges::equal(word, value, {}, lower, lower);
  });
  if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
  throw_usage(fmt::format("{} '{}' is not known", flag, value),
              fmt::format("use {}", fmt::join(words, ", ")));
}

std::vector<std::string> parse(std::span<char*> arguments, std::span<const flag> table,
                               operands placement) {
  // With a leading '-', getopt_long returns operands in order and never reorders `arguments`.
  std::string letters = placement == operands::anywhere ? "-:" : "+:";
  std::vector<option> names;
  for (const flag& entry : table) {
    const bool takes_value = !entry.argument.empty();
    if (entry.letter != 0) letters.append(1, entry.letter).append(takes_value ? ":" : "");
    for (const std::string* name : {&entry.name, &entry.alias}) {
      if (name->empty()) continue;
      names.push_back({name->c_str(), takes_value ? required_argument : no_argument, nullptr,
                       code_of(table, entry)});
    }
  }
  names.emplace_back();

  std::vector<std::string> others;
  optind = 0;
  for (int code = 0; (code = ::getopt_long(static_cast<int>(arguments.size()), arguments.data(),
                                           letters.c_str(), names.data(), nullptr)) != -1;) {
    if (code == 1) {
      others.emplace_back(optarg);
    } else if (const flag* entry = find(table, code)) {
      entry->apply({spelling(*entry), optarg != nullptr ? optarg : ""});
    } else if (optopt == 0) {
      apply_loose_match(table, arguments);
    } else if (const flag* misused = find(table, optopt)) {
      throw_wrong_value_count(*misused);
    } else {
      throw_unknown_letter(table, static_cast<unsigned char>(optopt));
    }
  }
  others.insert(others.end(), arguments.begin() + optind, arguments.end());
  return others;
}

std::optional<std::string_view> last_value_in(std::span<char*> arguments, std::string_view name,
                                              std::string_view shortest) {
  std::optional<std::string_view> value;
  for (std::size_t i = 0; i < arguments.size() && std::string_view(arguments[i]) != "--"; ++i) {
    const std::string_view word = arguments[i];
    const std::string typed = with_dashes(std::string(word.substr(0, word.find('='))));
    if (!typed.starts_with(shortest) || !name.starts_with(typed)) continue;
    if (typed.size() < word.size()) {
      value = word.substr(typed.size() + 1);
    } else if (i + 1 < arguments.size()) {
      value = arguments[++i];
    }
  }
  return value;
}

std::string describe(std::span<const flag> table) {
  std::string text;
  for (const flag& entry : table) {
    const std::string letter = entry.letter != 0 ? spelling(entry) + ',' : "";
    const std::string name = fmt::format("--{} {}", entry.name, entry.argument);
    text += fmt::format("  {:<3} {:<26}  {}\n", letter, name, entry.help);
  }
  return text;
}

}  // namespace verbench::tools
