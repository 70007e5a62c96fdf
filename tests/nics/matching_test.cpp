// Which ports are on the same rail, on made-up hosts.

#include "rails/matching.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <verbench/verbs/device_list.hpp>

namespace {

using verbench::tools::listed_port;
using verbench::tools::rail_matching;
using port_list = std::vector<listed_port>;

/// With no `ip`, it is on InfiniBand.
listed_port made_up_port(const std::string& device, unsigned bus, const std::string& ip = "",
                         double gbps = 400) {
  listed_port made{{}, "ACTIVE"};
  verbench::host& end = made.offer.identity;
  end.device = device;
  end.device_port = 1;
  end.ethernet = !ip.empty();
  end.line_rate_gbps = gbps;
  end.pci_address = fmt::format("0000:{:02x}:00.0", bus);
  made.offer.ends.push_back(
      {verbench::parse_ip(ip.empty() ? fmt::format("fe80::{:x}", bus) : ip).value()});
  return made;
}

/// InfiniBand ports on these buses, which are named in turn as the kernel does.
port_list ports_on(const std::vector<unsigned>& buses) {
  port_list ports;
  for (const unsigned bus : buses)
    ports.push_back(made_up_port(fmt::format("mlx5_{}", ports.size()), bus));
  return ports;
}

/// The position of each client port's partner, or '-'.
std::string partners_in(const rail_matching& matching, std::size_t ports) {
  std::string text;
  for (std::size_t i = 0; i < ports; ++i) {
    const auto partner = matching.partner_of_client(i);
    text += partner ? std::to_string(*partner) : "-";
  }
  return text;
}

std::string partners_of(const port_list& client, const port_list& server) {
  return partners_in(rail_matching(client, server), client.size());
}

}  // namespace

TEST_CASE("a subnet outranks names and PCI addresses") {
  const port_list client{made_up_port("a", 1, "10.1.0.1"), made_up_port("b", 2, "10.2.0.1"),
                         made_up_port("c", 3, "10.3.0.1")};
  const port_list server{made_up_port("a", 1, "10.3.7.2"), made_up_port("b", 2, "10.1.7.2"),
                         made_up_port("c", 3, "10.2.7.2")};
  CHECK(partners_of(client, server) == "120");
}

TEST_CASE("neighbouring addresses in one subnet say nothing about rails") {
  const port_list client{made_up_port("a", 1, "10.0.0.7"), made_up_port("b", 2, "10.0.0.8")};
  const port_list server{made_up_port("a", 1, "10.0.0.9"), made_up_port("b", 2, "10.0.0.10")};
  CHECK(partners_of(client, server) == "01");
}

TEST_CASE("in IPv6 only the first 64 bits tell the rail, since the rest may be a MAC address") {
  const auto on = [](const std::string& first, const std::string& second) {
    return port_list{made_up_port("a", 1, first), made_up_port("b", 2, second)};
  };
  const port_list client = on("fd00::a00:ff:fe00:1", "fd00::b00:ff:fe00:1");
  const port_list server = on("fd00::b00:ff:fe00:2", "fd00::a00:ff:fe00:2");
  CHECK(partners_of(client, server) == "01");
  CHECK_FALSE(rail_matching(client, server).is_certain(0));
  CHECK(partners_of(on("fd00:0:0:1::1", "fd00:0:0:2::1"), on("fd00:0:0:2::2", "fd00:0:0:1::2")) ==
        "10");
}

TEST_CASE("unlike hosts are matched in PCI order, whatever their names") {
  const port_list server{made_up_port("mlx5_0", 0x90), made_up_port("mlx5_1", 0x20),
                         made_up_port("mlx5_2", 0x50)};
  CHECK(partners_of(ports_on({0x10, 0x20, 0x30}), server) == "120");
}

TEST_CASE("a NIC that has vanished leaves its own rail unmatched, though the names shift") {
  CHECK(partners_of(ports_on({1, 2, 3, 4}), ports_on({1, 3, 4})) == "0-12");
}

TEST_CASE("a port that is slow or down keeps its partner") {
  port_list server = ports_on({11, 12, 13});
  server[0].offer.identity.line_rate_gbps = 200;
  server[1].state = "DOWN";
  const port_list client = ports_on({1, 2, 3});
  rail_matching matching(client, server);
  CHECK_FALSE(matching.correct_by_probing(1, [](std::size_t, std::size_t to) { return to != 1; }));
  CHECK(partners_in(matching, 3) == "012");
}

TEST_CASE("storage NICs that only one host has are passed over") {
  const port_list server{made_up_port("x", 11), made_up_port("y", 12, "", 100),
                         made_up_port("z", 13)};
  CHECK(partners_of(ports_on({1, 2}), server) == "02");
}

TEST_CASE("RoCE is never matched with InfiniBand") {
  CHECK(partners_of({made_up_port("a", 1, "10.0.0.1")}, {made_up_port("a", 1)}) == "-");
}

TEST_CASE("probes find swapped cables, and take no port from a rail that works") {
  const port_list ports = ports_on({1, 2, 3});
  rail_matching swapped(ports, ports);
  const auto crossed = [](std::size_t from, std::size_t to) {
    return from == 0 ? to == 0 : from + to == 3;
  };
  CHECK(swapped.correct_by_probing(1, crossed));
  CHECK(partners_in(swapped, 3) == "021");

  rail_matching joined(ports, ports);
  CHECK_FALSE(joined.correct_by_probing(1, [](std::size_t, std::size_t to) { return to != 1; }));
  CHECK(partners_in(joined, 3) == "012");
}

TEST_CASE("a list of devices names ports, or those to leave out") {
  using verbench::detail::device_list;
  const device_list some("a,b:2");
  CHECK(
      (some.allows("a", 2) && some.allows("b", 2) && !some.allows("b", 1) && !some.allows("c", 1)));
  const device_list others("^a,b:2");
  CHECK((!others.allows("a", 2) && others.allows("b", 1) && others.allows("c", 1)));
  CHECK((others.allows_a_port_of("b") && !others.allows_a_port_of("a")));
  for (const char* bad : {"a,", ",a", "^", "a,a", "a,a:1", "a:1,a", "a:0", "a:x", "a:256", ":1"})
    CHECK_THROWS_AS(device_list{bad}, verbench::error);
}
