#pragma once
// What a suite does before its first row: it chooses the ports, and reaches the server.

#include <span>
#include <string>

#include "suite/hosts.hpp"

namespace verbench::tools::suite {

/// Returns the rows to run, with their placeholders filled in, and names both hosts in `result`.
/// `checked` is the plan as far as it is known without a device. A missing server fails here, once,
/// and not after each row's timeout.
plan prepare(std::span<const suite_file> files, const plan& checked, arguments& args,
             suite_hosts& hosts, suite_result& result);

/// Asks verbench serve for its host. Throws if it does not answer.
host find_server(const benchmark_arguments& link,
                 const std::string& remedy =
                     "see that verbench serve runs there, and check -p and the firewall");

}  // namespace verbench::tools::suite
