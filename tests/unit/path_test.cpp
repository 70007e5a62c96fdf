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

TEST_CASE("ports that carry the control connection come first, and then the system's order") {
  const port_offer plain = port_with({roce("10.0.0.1", 3)});
  port_offer routed = plain;
  routed.on_route = true;
  std::string order;
  for (const path& each : rank_paths(offer_of({plain, routed}), offer_of({plain, routed})))
    order += fmt::format("{}{} ", each.client.port_index, each.server.port_index);
  CHECK(order == "11 01 10 00 ");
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
