#include "check/expectations_file.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "check/speed.hpp"
#include "common/whole_file.hpp"
#include "toml/reader.hpp"

namespace verbench::tools::check {
namespace {

std::string key_of_flag(std::string_view name) {
  std::string key(name);
  std::ranges::replace(key, '-', '_');
  return key;
}

/// Gives an error of `step` the line of `value`.
void at_line_of(const field& value, const std::function<void()>& step) try {
  step();
} catch (const error& problem) {
  throw_at(value.value->source(), problem.cause(), problem.remedy());
}

void apply_value(const flag& entry, const field& given) {
  const bool is_list = entry.argument == "LIST";
  if (is_list && given.value->is_array() && given.value->as_array()->empty()) return;
  if (entry.name == "firmware" && !given.value->is_string())
    given.reject("must be text", "put it in quotes");
  for (const field& item : is_list ? given.items() : std::vector{given}) {
    const std::string word = item.word();
    at_line_of(item, [&] { entry.apply({fmt::format("'{}'", given.key), word}); });
  }
}

/// Applies each key of `table` as its flag, except for the one named `other`.
void apply_keys(const toml::table& table, std::span<const flag> flags, std::string_view other) {
  std::vector<std::string> known;
  for (const flag& each : flags) known.push_back(key_of_flag(each.name));
  if (!other.empty()) known.emplace_back(other);
  std::set<std::string> seen;
  for (const auto& [key, value] : table) {
    const std::string name = key_of_flag(key.str());
    check_word(key.source(), "key", name, known);
    if (!seen.insert(name).second) throw_at(key.source(), fmt::format("'{}' is set twice", name));
    const auto index = static_cast<std::size_t>(std::ranges::find(known, name) - known.begin());
    if (index < flags.size()) apply_value(flags[index], field(key.str(), value));
  }
}

/// A line that is added at the end of a file lands in its last table.
void reject_keys_of_host(const toml::table& table, std::span<const flag> of_port) {
  expectations unused;
  for (const flag& each : expectation_flags(unused)) {
    const field misplaced(table, key_of_flag(each.name));
    if (misplaced && std::ranges::count(of_port, each.name, &flag::name) == 0)
      misplaced.reject("is for the whole host", "move it above the first [port.NAME]");
  }
}

void read_port_table(const field& entry, expectations& wanted) {
  if (!entry.value->is_table()) entry.reject("must be a table", "write [port.mlx5_0] above keys");
  levels own;
  const std::vector<flag> flags = trait_flags(own);
  reject_keys_of_host(entry.table(), flags);
  apply_keys(entry.table(), flags, "");
  at_line_of(entry, [&] {
    for (const port_id& name : read_port_ids({"[port]", entry.key}))
      wanted.by_port.push_back({name, own});
  });
}

/// A JSON string is a TOML string too.
std::string toml_string(const std::string& text) {
  return nlohmann::json(to_printable(text)).dump();
}

std::string list_line(std::string_view key, const std::vector<std::string>& names) {
  constexpr std::size_t names_on_a_line = 8;
  std::string items;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (i != 0) items += i % names_on_a_line == 0 ? ",\n  " : ", ";
    items += toml_string(names[i]);
  }
  return names.empty() ? "" : fmt::format("{} = [{}]\n", key, items);
}

std::string list_line(std::string_view key, const std::vector<port_id>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const port_id& each : ports) names.push_back(each.text());
  return list_line(key, names);
}

std::string level_line(const trait& property, const level& value) {
  const bool is_number = property.argument == "GBPS" || property.argument == "BYTES";
  return fmt::format("{} = {}\n", key_of_flag(property.key),
                     is_number ? value.word : toml_string(value.word));
}

std::optional<level> level_to_save(const trait& property, const observed_port& port,
                                   const observation& seen, const expectations& given) {
  if (property.kind != trait_kind::measured) return property.of(port.facts);
  if (std::optional<level> asked = given.of(port.facts.id(), property)) return asked;
  const std::optional<double> gbps = loopback_gbps_to_expect(port, seen, given);
  return gbps ? std::optional(level_of_number(*gbps)) : std::nullopt;
}

/// The level that most ports have. Empty if a port has none, because that could never meet it.
std::optional<level> common_level(const trait& property, const observation& seen,
                                  const expectations& given) {
  std::vector<level> found;
  for (const observed_port& port : seen.ports) {
    if (is_among(port.facts.id(), given.mixed)) continue;
    const std::optional<level> own = level_to_save(property, port, seen, given);
    if (!own) return std::nullopt;
    found.push_back(*own);
  }
  if (found.empty()) return std::nullopt;
  return std::ranges::max(found, {},
                          [&](const level& each) { return std::ranges::count(found, each); });
}

/// A finite limit is often a share of the RAM, which differs a little between hosts of one model.
std::string memlock_to_save(const observation& seen, const expectations& given) {
  if (!seen.memlock_bytes) return "\"unlimited\"";
  const std::uint64_t limit = *seen.memlock_bytes;
  return std::to_string(given.memlock_bytes.value_or(std::bit_floor(limit - (limit / 8))));
}

std::string port_table(const observed_port& port, const levels& common, const observation& seen,
                       const expectations& given) {
  const bool is_mixed = is_among(port.facts.id(), given.mixed);
  std::string lines;
  for (const trait& property : traits()) {
    const std::optional<level> own = level_to_save(property, port, seen, given);
    const bool is_common = common.contains(property.key) && common.at(property.key) == own;
    if (own && (is_mixed || !is_common)) lines += level_line(property, *own);
  }
  return lines.empty() ? "" : fmt::format("\n[port.{}]\n{}", toml_string(port.facts.name()), lines);
}

}  // namespace

expectations read_expectations(const std::string& path) {
  const std::string text = read_start_of(path, fmt::format("the expectations '{}'", path),
                                         max_toml_bytes + 1, std::chrono::seconds(2));
  const toml::table top = parse_toml(text, path, "an expectations file");
  if (top.empty())
    throw_usage(path + ":1: the file expects nothing", "write one with verbench check --save");
  expectations wanted;
  apply_keys(top, expectation_flags(wanted), "port");
  const field tables(top, "port");
  if (tables && !tables.value->is_table())
    tables.reject("must hold tables such as [port.mlx5_0]", "the number of ports is 'ports'");
  for (const field& entry : tables.members()) read_port_table(entry, wanted);
  return wanted;
}

std::string expectations_from(const observation& seen, const expectations& given) {
  std::vector<std::string> names;
  std::size_t counted = 0;
  for (const observed_port& port : seen.ports) {
    names.push_back(port.facts.name());
    if (!is_among(port.facts.id(), given.mixed)) ++counted;
  }
  std::string text = "# For verbench check --expect. Delete a line to stop expecting it.\n";
  if (counted != 0) text += fmt::format("ports = {}\n", counted);
  text += list_line("require", names) + list_line("unused", given.unused) +
          list_line("mixed", given.mixed);

  levels common;
  for (const trait& property : traits()) {
    const std::optional<level> value = common_level(property, seen, given);
    if (!value) continue;
    common[property.key] = *value;
    text += level_line(property, *value);
  }
  if (!seen.gpus.addresses.empty()) text += fmt::format("gpus = {}\n", seen.gpus.addresses.size());
  text +=
      fmt::format("memlock = {}\nmax_flaps = {}\n", memlock_to_save(seen, given), given.max_flaps);
  if (given.max_errors) text += fmt::format("max_errors = {}\n", *given.max_errors);
  text += fmt::format("window = {}\n", given.window.count());
  text += fmt::format("loopback = \"{}\"\n", name(given.loopback));
  for (const observed_port& port : seen.ports) text += port_table(port, common, seen, given);
  return text;
}

}  // namespace verbench::tools::check
