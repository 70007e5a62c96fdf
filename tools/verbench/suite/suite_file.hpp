#pragma once

#include <span>
#include <string>
#include <string_view>

#include "suite/plan.hpp"

namespace verbench::tools::suite {

struct built_in_suite {
  std::string_view name;
  std::string_view text;
};

/// The files of tools/verbench/suite/builtin, as Meson found them.
std::span<const built_in_suite> built_in_suites();

struct suite_file {
  std::string name;  ///< As it was given.
  std::string text;
};

/// Returns the built-in suite `name`, or else reads the file of that name.
suite_file find_suite(const std::string& name);

/// Throws `error` at any mistake, with the file's name and the line.
plan read_plan(const suite_file& file, const placeholders& run_values);

}  // namespace verbench::tools::suite
