#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <verbench/protocol/options.hpp>
#include <verbench/report/table.hpp>
#include <verbench/variant/tags.hpp>

namespace verbench::tools {

/// What a benchmark's command line asks for.
struct request {
  variant_id variant;
  bool connection_given = false;
  bool atomic_given = false;
  options wanted;
  std::optional<std::string> host;
  bool loopback = false;
  report::bandwidth_unit unit = report::bandwidth_unit::mebibytes;
  std::optional<std::string> json_path;
  std::optional<std::string> only_print;  ///< The help or the version, in place of a run.
};

/// `usual` is the program's variant when no flag changes it. Throws `error` on bad usage.
request read_request(std::string_view program, variant_id usual, std::span<char*> arguments);

/// The -A value for an atomic verb.
std::string_view atomic_type_of(verb_kind verb);

}  // namespace verbench::tools
