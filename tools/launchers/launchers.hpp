#pragma once
// The bodies of the two programs that start benchmarks. `name` may have a prefix.

#include <span>
#include <string_view>

namespace verbench::tools {

int run_perftest_loopback(std::string_view name, std::span<char*> argv);
int run_perftest_multi_devices(std::string_view name, std::span<char*> argv);

}  // namespace verbench::tools
