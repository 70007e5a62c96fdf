#pragma once
// Typed access to TOML values. Every error names the file and line.

#include <toml++/toml.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace verbench::tools {

inline constexpr std::size_t max_toml_bytes = std::size_t{1} << 20;

/// `kind` says in errors what the file is, such as "a suite file".
toml::table parse_toml(std::string_view text, const std::string& file_name, std::string_view kind);

[[noreturn]] void throw_at(const toml::source_region& place, const std::string& cause,
                           const std::string& remedy = {});

/// Throws if `word` is not in `known`, and suggests the nearest known word.
void check_word(const toml::source_region& place, std::string_view kind_of_word,
                std::string_view word, const std::vector<std::string>& known);
void check_keys(const toml::table& table, const std::vector<std::string>& known);

/// A key and its value, which may be absent. Each accessor throws for a value of another type.
struct field {
  field(const toml::table& parent, std::string_view name) : key(name), value(parent.get(name)) {}
  field(std::string_view name, const toml::node& item) : key(name), value(&item) {}

  explicit operator bool() const { return value != nullptr; }

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool boolean() const;
  /// False if it is absent.
  [[nodiscard]] bool is_true() const { return value != nullptr && boolean(); }
  [[nodiscard]] double real() const;
  [[nodiscard]] std::int64_t whole(std::int64_t least, std::int64_t most) const;
  /// Text or a number, as it would stand on a command line.
  [[nodiscard]] std::string word() const;
  [[nodiscard]] const toml::table& table() const;

  /// The items of a list, which must not be empty. A single value gives itself, and an absent one
  /// nothing.
  [[nodiscard]] std::vector<field> items() const;
  /// The fields of a table, in the file's order.
  [[nodiscard]] std::vector<field> members() const;

  [[noreturn]] void reject(const std::string& cause, const std::string& remedy = {}) const;

  std::string key;
  const toml::node* value;
};

}  // namespace verbench::tools
