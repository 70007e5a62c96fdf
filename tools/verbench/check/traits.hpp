#pragma once
// The properties of a port that are compared with an expectation, or with the port's siblings.
// The flags, the keys of an expectations file and --save all follow from this one table.

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "check/observation.hpp"
#include "common/command_line.hpp"

namespace verbench::tools::check {

/// A value of a trait. Greater is better: by `rank`, and then by `word` as a version.
struct level {
  double rank = 0;
  std::string word{};  ///< As on a command line.

  friend std::partial_ordering operator<=>(const level& a, const level& b);
  friend bool operator==(const level& a, const level& b) { return std::is_eq(a <=> b); }
};

enum class trait_kind : std::uint8_t {
  setting,   ///< It must equal the expectation, or what most siblings have.
  trained,   ///< Faults only lower it, so it must reach the expectation, or the better siblings.
  measured,  ///< It varies from run to run, and speed.hpp judges it.
};

struct trait {
  std::string_view key;
  std::string_view label;
  std::string_view unit;  ///< With its leading space.
  trait_kind kind;
  /// Empty if the port has no such value.
  std::optional<level> (*of)(const port_facts&);
  level (*read)(const flag_value&);
  std::string_view argument;
  std::string_view help;
  std::string_view remedy;

  [[nodiscard]] std::string show(const level& value) const {
    return value.word + std::string(unit);
  }
  [[nodiscard]] bool is_about_gpus() const { return key.starts_with("gpu-"); }
};

std::span<const trait> traits();
const trait& trait_named(std::string_view key);

level level_of_number(double number);

}  // namespace verbench::tools::check
