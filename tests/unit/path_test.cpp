// Which ports and addresses two sides choose from their offers.

#include <initializer_list>
#include <string>

#include <doctest/doctest.h>

#include <verbench/setup/path_selection.hpp>

namespace path_test {
namespace {

using namespace verbench::detail;  // NOLINT(google-build-using-namespace)

path_end roce(const std::string& ip, std::uint32_t index, std::uint32_t version = 2) {
  return {parse_ip(ip).value(), index, version == 2 ? IBV_GID_TYPE_ROCE_V2 : IBV_GID_TYPE_ROCE_V1};
}

port_offer port_with(std::initializer_list<path_end> ends, const std::string& device = "mlx5_0",
                     bool ethernet = true) {
  port_offer made;
  made.identity.device = device;
  made.identity.ethernet = ethernet;
  made.ends = ends;
  return made;
}

message::offer offer_of(std::initializer_list<port_offer> ports) { return {ports, 4096, 64}; }

/// The GID indexes that one port on each side would use.
std::pair<std::uint32_t, std::uint32_t> chosen_gids(std::initializer_list<path_end> client,
                                                    std::initializer_list<path_end> server) {
  const path best = rank_paths(offer_of({port_with(client)}), offer_of({port_with(server)})).at(0);
  return {best.client.end.gid_index, best.server.end.gid_index};
}

TEST_CASE("the usual GID table of a RoCE port gives IPv4 with RoCE v2") {
  CHECK(chosen_gids({roce("fe80::1", 0, 1), roce("fe80::1", 1), roce("10.0.0.1", 2, 1),
                     roce("10.0.0.1", 3)},
                    {roce("10.0.0.2", 7), roce("fe80::2", 0, 1), roce("fe80::2", 1),
                     roce("10.0.0.2", 6, 1)}) == std::pair(3U, 7U));
}

TEST_CASE("a routable address beats a link-local one, and the same subnet beats another") {
  CHECK(chosen_gids({roce("169.254.0.1", 0), roce("fd00::1", 1)},
                    {roce("169.254.0.2", 0), roce("fd00::2", 1)}) == std::pair(1U, 1U));
  CHECK(chosen_gids({roce("10.1.0.1", 0), roce("10.2.0.1", 1)},
                    {roce("10.3.0.2", 0), roce("10.2.0.2", 5)}) == std::pair(1U, 5U));
}

TEST_CASE("the control connection's address beats every other preference") {
  path_end used = roce("fe80::1", 4, 1);
  used.on_route = true;
  CHECK(chosen_gids({roce("10.0.0.1", 3), used}, {roce("10.0.0.2", 3), roce("fe80::2", 0, 1)}) ==
        std::pair(4U, 0U));
}

/// Ports mlx5_0, mlx5_1 and so on, with these rates. One of them may carry the control connection.
message::offer host_with(const std::vector<double>& rates, std::optional<std::size_t> routed = {}) {
  message::offer made = offer_of({});
  made.features = own_features();
  for (const double gbps : rates) {
    port_offer next = port_with({roce("10.0.0.1", 3)}, fmt::format("mlx5_{}", made.ports.size()));
    next.identity.line_rate_gbps = gbps;
    next.on_route = routed == made.ports.size();
    made.ports.push_back(next);
  }
  return made;
}

/// Each path as the client's and the server's index.
std::string order_of(const std::vector<path>& paths) {
  std::string order;
  for (const path& each : paths)
    order += fmt::format("{}{} ", each.client.port_index, each.server.port_index);
  return order;
}

TEST_CASE(
    "the fastest ports come first, and among equals those that carry the control connection") {
  const message::offer managed = host_with({25, 400, 400}, 0);
  CHECK(order_of(rank_paths(managed, managed)) == "11 22 12 21 00 01 02 10 20 ");
  const message::offer equal = host_with({100, 100}, 1);
  CHECK(order_of(rank_paths(equal, equal)) == "11 01 10 00 ");
  CHECK(order_of(rank_paths(managed, host_with({25}, 0))) == "00 10 20 ");
}

TEST_CASE("the ports that rdma_cm connected come before faster ones") {
  const message::offer managed = host_with({25, 400}, 0);
  CHECK(order_of(rank_paths(managed, managed, true)) == "00 01 10 11 ");
}

TEST_CASE("a bond is as fast as one member, and a software device is slower than any NIC") {
  message::offer host = host_with({400, 400, 200, 800}, 0);
  host.ports[0].identity.bond_member_gbps = 200;
  host.ports[3].identity.software = true;
  std::vector<path> paths = rank_paths(host, host);
  std::erase_if(paths, [](const path& each) { return each.likeness() == 0; });
  CHECK(order_of(paths) == "11 00 22 33 ");
}

TEST_CASE("if either side is the first release, ports are in its order: by route, then by index") {
  const message::offer ours = host_with({400, 25, 400}, 1);
  message::offer released = ours;
  released.features.clear();
  CHECK(order_of(rank_paths(ours, released)) == "11 01 10 12 21 00 02 20 22 ");
  CHECK(order_of(rank_paths(released, ours)) == "11 01 10 12 21 00 02 20 22 ");
}

TEST_CASE("ports of the same name are probed first, even if one host has a port down") {
  message::offer server = host_with({400, 400, 400});
  server.ports.erase(server.ports.begin());
  CHECK(order_of(rank_paths(host_with({400, 400, 400}), server)) == "10 21 00 11 01 20 ");
}

TEST_CASE("many fast ports leave a probe for the slow one") {
  std::vector<double> rates(16, 400);
  rates.push_back(25);
  const std::vector<path> paths = rank_paths(host_with(rates), host_with(rates));
  CHECK(paths.size() == 17 * 17);
  for (std::size_t i = 0; i < 16; ++i) CHECK(order_of({paths[i]}) == fmt::format("{0}{0} ", i));
  CHECK(order_of({paths[max_probed_paths - 1]}) == "1616 ");
}

TEST_CASE("a path has the larger page and cache line of the two hosts") {
  const port_offer port = port_with({roce("10.0.0.1", 3)});
  const path best = rank_paths({{port}, 65536, 64}, {{port}, 4096, 128}).at(0);
  CHECK(best.page_bytes == 65536);
  CHECK(best.cache_line_bytes == 128);
}

TEST_CASE("ports with different link types, IP families or RoCE versions have no path") {
  const message::offer client = offer_of({port_with({roce("10.0.0.1", 3)})});
  for (const port_offer& server :
       {port_with({roce("10.0.0.2", 3)}, "mlx5_0", false), port_with({roce("fd00::2", 3)}),
        port_with({roce("10.0.0.2", 2, 1)}), port_with({})}) {
    CHECK_THROWS_WITH(rank_paths(client, offer_of({server})),
                      doctest::Contains("no network in common"));
  }
}

TEST_CASE("the second path of a dual-port run uses the other port of the same two devices") {
  const port_offer a = port_with({roce("10.0.0.1", 3)}, "a");
  const port_offer b = port_with({roce("10.0.0.1", 3)}, "b");
  const std::vector<path> paths = rank_paths(offer_of({a, b, a}), offer_of({a, a}));
  const path* const second = second_path(paths, paths.front());
  REQUIRE(second != nullptr);
  CHECK(second->client.port_index == 2);
  CHECK(second->server.port_index == 1);
  const std::vector<path> one_port_each = rank_paths(offer_of({a, b}), offer_of({a, b}));
  CHECK(second_path(one_port_each, one_port_each.front()) == nullptr);
}

}  // namespace
}  // namespace path_test
