#pragma once
// Reads the commands of a suite file: a test's own, its set-up, helpers and teardown, and the
// scripts that they can name.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "suite/plan.hpp"
#include "toml/reader.hpp"

namespace verbench::tools::suite {

/// The text that bash gets for each name: the script `common`, and then the script of that name.
using script_table = std::map<std::string, std::shared_ptr<const std::string>>;

script_table scripts_from(const field& given);

/// The items of a list of commands or conditions, whose length has a limit.
std::vector<field> at_most_max_steps(const field& given);
role role_from(const field& given);
std::chrono::seconds timeout_from(const field& given, std::chrono::seconds otherwise);

/// What a step takes from its [[test]].
struct step_reader {
  const placeholders& values;
  const script_table& scripts;
  role on;
  std::chrono::seconds timeout;

  /// `given` is a list of words.
  [[nodiscard]] step command(const field& given) const;
  /// `given` is a list of words, a table, a list of tables, or absent.
  [[nodiscard]] std::vector<step> steps(const field& given) const;
  [[nodiscard]] std::vector<helper> helpers(const field& given) const;
  /// The row that runs `given`, for the row named `owner`.
  [[nodiscard]] planned_row teardown(const field& given, const std::string& owner) const;

 private:
  [[nodiscard]] step from_table(const toml::table& table, std::vector<std::string> keys) const;
  [[nodiscard]] std::vector<step> steps(const field& given, std::vector<std::string> keys) const;
};

}  // namespace verbench::tools::suite
