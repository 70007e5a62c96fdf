// Which ports a suite takes as the two ends of its link.

#include <doctest/doctest.h>

#include "suite/ports.hpp"

TEST_CASE("the pair of ports shares a network and a subnet, and only then is the fastest") {
  using verbench::tools::suite::port_facts;
  const auto port = [](const std::string& device, double gbps, const std::string& subnet) {
    port_facts made{
        .identity = {}, .active = true, .addresses = {subnet + ".2"}, .subnets = {subnet + ".0"}};
    made.identity.device = device;
    made.identity.line_rate_gbps = gbps;
    return made;
  };
  const std::vector near{port("a", 400, "192.0.2"), port("b", 25, "198.51.100"),
                         port("c", 100, "203.0.113")};
  std::vector far{port("a", 25, "198.51.100"), port("b", 100, "203.0.113")};
  const auto pair_for = [&](const std::string& host) {
    const auto [client, server] = verbench::tools::suite::likeliest_pair(near, far, host);
    return client.identity.device + server.identity.device;
  };
  CHECK(pair_for("127.0.0.1") == "cb");
  CHECK(pair_for("198.51.100.2") == "ba");
  far[1].active = false;
  CHECK(pair_for("127.0.0.1") == "ba");
  CHECK(pair_for("203.0.113.2") == "cb");
}
