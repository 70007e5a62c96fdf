#pragma once
// The placeholders that a row has before its own options and matrix are added.

#include <map>
#include <set>
#include <string>

#include "suite/matrix.hpp"

namespace verbench::tools::suite {

/// The names of the placeholders in all the text of a value, however it is nested.
std::set<std::string> names_used_in(const toml::node& value);

/// The file's [variables], with the values of --set.
placeholders variables_from(const field& given, const placeholders& settings);

class row_placeholders {
 public:
  /// The placeholders of a port that is not known yet expand to themselves.
  row_placeholders(const plan_context& context, const port_facts* client, role on,
                   placeholders variables);

  [[nodiscard]] const placeholders& values() const { return values_; }

  /// Notes in `row` whether the text in `given` uses the server's port, or a value that a port
  /// lacks. Names in `chosen` hide the ports' placeholders.
  void note_uses(const field& given, const combination& chosen, planned_row& row) const;

 private:
  void add_port(const std::string& prefix, const port_facts* port, role end);

  placeholders values_;
  std::set<std::string> of_server_;
  std::map<std::string, std::string> lacking_;  ///< Why each has no value.
};

}  // namespace verbench::tools::suite
