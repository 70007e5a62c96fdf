#pragma once
// A host that only the judge sees.

#include <string>
#include <vector>

#include "check/arguments.hpp"
#include "check/output.hpp"
#include "support/text.hpp"

namespace made_up {

using namespace verbench::tools::check;  // NOLINT(google-build-using-namespace)

/// `count` healthy NICs, from mlx5_0 up.
inline observation healthy_host(unsigned count) {
  observation seen;
  for (unsigned i = 0; i < count; ++i) {
    const port_facts facts{.device = "mlx5_" + std::to_string(i),
                           .number = 1,
                           .state = "ACTIVE",
                           .network = "RoCE",
                           .part = "0x2c9:4129",
                           .firmware = "28.39.1002",
                           .rate_gbps = 400,
                           .line_rate_gbps = 400,
                           .mtu = 4096,
                           .gid = gid_scope::routable,
                           .pcie = pcie_facts{504.1, "32 GT/s x16"},
                           .card_pcie = pcie_facts{504.1, "32 GT/s x16"}};
    seen.devices.push_back(facts.device);
    seen.ports.push_back({.facts = facts, .was_active = true, .loopbacks = {{390}, {390}}});
  }
  return seen;
}

inline void remove_nic(observation& seen, unsigned index) {
  seen.devices.erase(seen.devices.begin() + index);
  seen.ports.erase(seen.ports.begin() + index);
}

inline arguments arguments_of(const std::string& flags) {
  std::vector<std::string> line = support::words("check " + flags);
  std::vector<char*> argv;
  argv.reserve(line.size());
  for (std::string& word : line) argv.push_back(word.data());
  return read_arguments(argv);
}

inline check_result result_for(const observation& seen, const std::string& flags = "") {
  return {seen, judge(seen, arguments_of(flags))};
}

inline std::string first_line(const observation& seen, const std::string& flags = "") {
  return headline(result_for(seen, flags));
}

}  // namespace made_up
