#pragma once
// A log of the program's calls to the device, one line per successful call. docs/softnic.md lists
// the events and their keys.

#include <infiniband/verbs.h>

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace softnic {

struct trace_field {
  trace_field(std::string_view name, std::string_view text) : key(name), value(text) {}
  trace_field(std::string_view name, std::integral auto number)
      : key(name), value(std::to_string(number)) {}

  std::string_view key;
  std::string value;
};

using trace_fields = std::vector<trace_field>;

/// Appends `event pid=N key=value ...` to the trace, if there is one. Too slow for the data path.
void trace(std::string_view event, const trace_fields& fields);

void add_route(trace_fields& to, const ibv_ah_attr& route);

}  // namespace softnic
