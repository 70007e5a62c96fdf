#pragma once

#include <vector>

#include <verbench/config/options.hpp>

#include "common/command_line.hpp"

namespace verbench::tools {

/// The benchmarks' -d, -i and -x, followed by a command's `own` flags.
inline std::vector<flag> with_port_flags(options& into, const std::vector<flag>& own) {
  std::vector<flag> table{
      {'d', "ib-dev", "NAME", "Device; soft0 is the embedded one (default: one that is active)",
       [&into](const flag_value& given) { into.device = given.text(); }},
      {'i', "ib-port", "N", "Port of the device (default: one that is active)",
       [&into](const flag_value& given) { into.device_port = given.number(); }},
      {'x', "gid-index", "N", "GID entry (default: one that matches the peer's)",
       [&into](const flag_value& given) { into.gid_index = given.number(); }}};
  table.insert(table.end(), own.begin(), own.end());
  return table;
}

}  // namespace verbench::tools
