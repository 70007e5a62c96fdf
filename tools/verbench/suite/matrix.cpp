#include "suite/matrix.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "common/nearest.hpp"
#include "suite/text.hpp"

namespace verbench::tools::suite {

std::string filled_in(const field& text, const placeholders& values) {
  return fill_in(text.word(), [&](const std::string& name) {
    if (const auto found = values.find(name); found != values.end()) return found->second;
    std::vector<std::string> known;
    for (const auto& [key, value] : values) known.push_back(key);
    text.reject(fmt::format("has the unknown placeholder {{{}}}", name),
                fmt::format("the nearest is {{{}}}, and {{{{{}}}}} gives the braces themselves",
                            nearest(name, known), name));
  });
}

void check_row_count(const toml::source_region& place, std::size_t count, std::size_t max_count) {
  if (count <= max_count) return;
  throw_at(place, fmt::format("this takes the suite past its limit of {} rows", max_rows),
           "shorten the lists, or split the suite");
}

std::string choice::word() const {
  return is_switch() ? fmt::format("{}", picked.boolean()) : picked.word();
}

std::vector<combination> combine(const toml::table& entry, std::span<const field> axes,
                                 std::size_t max_count) {
  std::vector<combination> found(1);
  if (axes.size() > 100) throw_at(entry.source(), "a test has at most 100 options or variables");
  for (const field& axis : axes) {
    const std::vector<field> values = axis.items();
    check_row_count(entry.source(), found.size() * values.size(), max_count);
    std::vector<combination> longer;
    for (const combination& start : found) {
      for (const field& value : values)
        longer.emplace_back(start).push_back({value, values.size() > 1});
    }
    found = std::move(longer);
  }
  return found;
}

placeholders placeholders_of(const combination& chosen, placeholders others) {
  for (const choice& each : chosen) others[each.picked.key] = each.word();
  return others;
}

std::vector<std::string> words_from(const field& given, const placeholders& values) {
  std::vector<std::string> words;
  for (const field& word : given.items()) words.push_back(filled_in(word, values));
  return words;
}

std::string name_suffix(std::span<const choice> chosen) {
  std::string text;
  for (const choice& each : chosen) {
    const std::string& key = each.picked.key;
    if (!each.varies || key == "connection") continue;
    if (!each.is_switch()) text += fmt::format(" {}={}", key, each.word());
    if (each.is_switch() && each.picked.boolean()) text += ' ' + key;
  }
  return text;
}

std::string name_from(const toml::table& entry, std::string usual, placeholders values) {
  if (field(entry, "each_device").is_true()) usual += " on " + values.at("device");
  const field name(entry, "name");
  values.emplace("name", usual);
  return one_line(name ? filled_in(name, values) : usual);
}

bool exclusions::exclude(const combination& chosen) {
  const auto is_chosen = [&](const field& key) {
    return std::ranges::any_of(key.items(), [&](const field& value) {
      return std::ranges::any_of(chosen, [&](const choice& each) {
        return each.picked.key == key.key && each.word() == choice{value, false}.word();
      });
    });
  };
  bool excluded = false;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (std::ranges::all_of(entries_[i].members(), is_chosen)) {
      used_[i] = true;
      excluded = true;
    }
  }
  return excluded;
}

void exclusions::check_all_used() const {
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    if (!used_[i]) entries_[i].reject("has an entry that matches no test", "check its spelling");
  }
}

}  // namespace verbench::tools::suite
