#pragma once
// Writes and reads "kind": "suite".

#include "results/json/node.hpp"
#include "results/model/suite.hpp"

namespace verbench::tools::results {

std::string as_json(const suite_result& suite);
void read_suite(const json_node& document, saved_result& into);

/// On a host with several ports, only a run shows which port reaches the peer. Copies the ports
/// that the benchmark `run` used to `suite`, and returns whether that changed them.
bool update_ports(const json_tree& run, suite_result& suite);

/// The members of a host's JSON object that are strings.
facts facts_of(const host& end);

}  // namespace verbench::tools::results
