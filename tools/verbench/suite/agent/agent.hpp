#pragma once
// The agent runs a suite's external commands on one host. The suite starts one here, and one on the
// server through the remote shell. It takes requests only on stdin, and opens no port.
//
// It is a process of its own on the client too, so that teardown still runs if the suite is killed.

#include <verbench/config/options.hpp>

namespace verbench::tools::suite {

/// Serves until stdin closes or a signal arrives. Then it ends the commands that still run, and
/// runs the deferred ones. `wanted` restricts the ports that it reports.
void run_agent(const options& wanted);

}  // namespace verbench::tools::suite
