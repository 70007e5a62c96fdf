#pragma once

#include <vector>

#include "bench/flags.hpp"

namespace verbench::tools {

/// The benchmarks' -d, -i and -x, followed by a command's `own` flags.
inline std::vector<flag> with_port_flags(options& into, const std::vector<flag>& own) {
  std::vector<flag> table{flag_of(descriptor_of(&options::device), into),
                          flag_of(descriptor_of(&options::device_port), into),
                          flag_of(descriptor_of(&options::gid_index), into)};
  table.insert(table.end(), own.begin(), own.end());
  return table;
}

}  // namespace verbench::tools
