#pragma once
// The combinations of the lists in a [[test]], and the names and placeholders that they give.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "suite/plan.hpp"
#include "toml/reader.hpp"

namespace verbench::tools::suite {

/// The value chosen for one key, and whether the key has several values.
struct choice {
  field picked;
  bool varies;

  [[nodiscard]] bool is_switch() const { return picked.value->is_boolean(); }
  [[nodiscard]] std::string word() const;
};
using combination = std::vector<choice>;

void check_row_count(const toml::source_region& place, std::size_t count, std::size_t max_count);

/// The last axis varies fastest. Throws if there are more than `max_count`.
std::vector<combination> combine(const toml::table& entry, std::span<const field> axes,
                                 std::size_t max_count);

/// The combinations that the file's `exclude` leaves out of every [[test]].
class exclusions {
 public:
  explicit exclusions(const field& given) : entries_(given.items()), used_(entries_.size()) {}

  bool exclude(const combination& chosen);
  /// An entry that excluded nothing is likely to be misspelled.
  void check_all_used() const;

 private:
  std::vector<field> entries_;
  std::vector<bool> used_;
};

placeholders placeholders_of(const combination& chosen, placeholders others);
/// These two fill in the placeholders.
std::vector<std::string> words_from(const field& given, const placeholders& values);
std::string filled_in(const field& text, const placeholders& values);

/// The part of the name that tells this row from the other rows of its [[test]].
std::string name_suffix(std::span<const choice> chosen);
/// The name that a [[test]] gives to a row whose default name is `usual`.
std::string name_from(const toml::table& entry, std::string usual, placeholders values);

// program_row.cpp

/// The row of a benchmark or of the port check. `chosen` starts with the program. A benchmark's
/// options are checked by its own command-line parser.
planned_row program_row(const toml::table& entry, const combination& chosen,
                        const placeholders& values);

}  // namespace verbench::tools::suite
