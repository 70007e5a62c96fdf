// Which port each rank gets, and which ports are named before any run.

#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include "mpi/fabric/port_assignment.hpp"
#include "mpi/rails/made_up_cluster.hpp"
#include "support/text.hpp"

namespace rails_tests {
namespace {

using fabric::port_info;
using host_ports = std::vector<port_info>;

port_info nic(unsigned number, unsigned bus, double gbps = 400) {
  return {fmt::format("mlx5_{}", number),
          1,
          fmt::format("0000:{:02x}:00.0", bus),
          "RoCE",
          4129,
          gbps,
          504};
}

host_ports eight_nics() {
  host_ports ports;
  for (unsigned number = 0; number < 8; ++number) ports.push_back(nic(number, 16 * number));
  return ports;
}

struct assigned {
  assigned(const std::vector<host_ports>& hosts, rank ranks_per_host, fabric::port_rules rules = {})
      : per_host(ranks_per_host) {
    strings names;
    std::vector<fabric::port_list> lists;
    for (rank each = 0; each < hosts.size() * per_host; ++each) {
      names.push_back(fmt::format("gpu{}", each / per_host));
      lists.push_back({hosts[each / per_host]});
    }
    plan = assign_ports(names, lists, rules);
  }

  /// The number of each rank's device, or - if the rank is left out.
  [[nodiscard]] std::string devices_on(rank host) const {
    std::string text;
    for (const fabric::assignment& each :
         std::span(plan.ranks).subspan(std::size_t{host} * per_host, per_host))
      text += each.problem.empty() ? each.device.back() : '-';
    return text;
  }
  [[nodiscard]] std::string faults() const {
    std::string text;
    for (const fabric::outlier& one : plan.bad_ports)
      text += fmt::format("{} {}\n", one.subject, one.detail.substr(0, one.detail.find(';')));
    return text;
  }

  rank per_host;
  fabric::port_plan plan;
};

}  // namespace

TEST_SUITE_BEGIN("rails-scan");

TEST_CASE("a port that is down, missing, slow or narrow is named, and shifts no other rank") {
  std::vector hosts(128, eight_nics());
  CHECK(assigned(hosts, 8).faults().empty());
  CHECK(assigned(hosts, 8).plan.notices.empty());

  hosts[0][3].down_state = "DOWN";
  hosts[0][3].gbps = 10;
  // The kernel numbers the NICs that it finds.
  hosts[5] = {nic(0, 0), nic(1, 16), nic(2, 48), nic(3, 64), nic(4, 80), nic(5, 96), nic(6, 112)};
  hosts[6][1].gbps = 200;
  hosts[7][6].pcie_gbps = 126;
  const assigned done(hosts, 8);
  CHECK(
      done.faults() ==
      "gpu0 mlx5_3 port 1 is DOWN\n"
      "gpu5 mlx5_2 port 1 is missing from 0000:20:00.0\n"
      "gpu6 mlx5_1 port 1 trained at 200 Gb/s, where other ports of its model have 400\n"
      "gpu7 mlx5_6 port 1 has a PCIe link of 126 Gb/s, where other ports of its model have 504\n");
  CHECK(done.devices_on(0) == "012-4567");
  CHECK(done.devices_on(5) == "01-23456");
  CHECK(done.devices_on(6) == "01234567");
  for (rank each = 0; each < 1024; ++each) REQUIRE(done.plan.ranks[each].rail == each % 8);
  // A port needs no rank to be named.
  CHECK(assigned(hosts, 1).faults() == done.faults());
}

TEST_CASE("a good port without a rank fails the pattern rails, and is named in the others") {
  const std::vector<host_ports> hosts{{nic(0, 16), nic(1, 32), nic(2, 48)}};
  const assigned rails(hosts, 2, {.needs_equal_shares = true});
  CHECK(rails.faults() == "gpu0 mlx5_2 port 1 has no rank, and so was not tested\n");
  CHECK(rails.plan.bad_ports.at(0).is_dead);
  CHECK(assigned(hosts, 2).faults().empty());
  CHECK(assigned(hosts, 2).plan.notices.at(0).starts_with("gpu0 mlx5_2 port 1 has no rank"));
}

TEST_CASE("rails go by PCI address, or by the order of -d") {
  const std::vector<host_ports> hosts{{nic(0, 16), nic(1, 32)}, {nic(0, 32), nic(1, 16)}};
  CHECK(assigned(hosts, 2).devices_on(1) == "10");
  CHECK(assigned(hosts, 2, {.are_listed = true}).devices_on(1) == "01");
}

TEST_CASE("storage NICs are left out with a notice, but a rail that is slow everywhere is named") {
  host_ports ports = eight_nics();
  ports.push_back(nic(8, 40, 100));
  ports.push_back(nic(9, 41, 100));
  for (const rank ranks : {8U, 16U}) {
    const assigned clean({ports, ports}, ranks);
    CHECK(clean.faults().empty());
    CHECK(clean.devices_on(1).starts_with("01234567"));
    CHECK(clean.plan.notices.at(0).starts_with("mlx5_8 port 1, mlx5_9 port 1 are slower"));
  }
  ports[2].gbps = 200;
  CHECK(assigned({ports}, 8).devices_on(0) == "01234567");
  CHECK(assigned({ports}, 8).faults().starts_with("gpu0 mlx5_2 port 1 trained at 200"));
  ports[2].down_state = "INIT";
  CHECK(assigned({ports, ports}, 8).devices_on(1) == "01-34567");
}

TEST_CASE("second ports without a cable are named, and take no rank from the first") {
  host_ports ports{nic(0, 16), nic(0, 16), nic(1, 32), nic(1, 32)};
  for (const std::size_t second : {1U, 3U}) {
    ports[second].number = 2;
    ports[second].down_state = "DOWN";
  }
  const assigned done({ports}, 2);
  CHECK(done.devices_on(0) == "01");
  CHECK(done.plan.bad_ports.at(1).detail == support::has("add --unused mlx5_1:2"));
}

TEST_CASE("a NIC is missed where PCI addresses differ, and where every host lacks it") {
  host_ports other = eight_nics();
  for (port_info& each : other) each.pci_address[0] = 'f';
  CHECK(assigned({eight_nics(), other}, 8).faults().empty());
  other.pop_back();
  CHECK(assigned({eight_nics(), other}, 8).faults().starts_with("a port of gpu1 is missing"));
  const assigned everywhere({other, other}, 8, {.needs_equal_shares = true});
  CHECK(everywhere.devices_on(0) == "0123456-");
  CHECK(everywhere.plan.ranks[7].problem == support::has("8 ranks but 7 ports"));
}

TEST_CASE("a rank that sees only one NIC gets that") {
  const strings names(2, "gpu0");
  const std::vector<fabric::port_list> lists{{{nic(1, 32)}}, {{nic(0, 16)}}};
  const fabric::port_plan plan = assign_ports(names, lists, {});
  CHECK(plan.ranks[0].device == "mlx5_1");
  CHECK(plan.ranks[0].rail == 1);
  CHECK(plan.ranks[1].device == "mlx5_0");
}

TEST_SUITE_END();

}  // namespace rails_tests
