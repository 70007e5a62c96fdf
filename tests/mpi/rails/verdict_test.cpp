// Each verdict, on made-up clusters of 1,024 ranks with noise.

#include <set>

#include <doctest/doctest.h>

#include "mpi/fabric/job.hpp"
#include "mpi/rails/made_up_cluster.hpp"

namespace rails_tests {
namespace {

using support::has;

/// The ways to scan a cluster. The thorough ones have every round, and more seeds.
std::vector<cluster> ways_to_scan(bool with_latency = true) {
  std::vector<cluster> ways{{}, {.pattern = pattern::all_pairs, .rounds = 9}};
  if (with_latency) ways.push_back({.is_latency = true});
  if (!mpi_tests::is_thorough()) return ways;
  ways.push_back({.joins_rails = false, .pattern = pattern::all_pairs});
  for (unsigned seed = 2; seed < 12; ++seed) {
    for (const cluster& each : std::vector(ways.begin(), ways.begin() + 2)) {
      ways.push_back(each);
      ways.back().seed = seed;
      ways.back().rounds = seed;
    }
  }
  ways.push_back({.rounds = {}});
  return ways;
}

void check_blames(const std::function<void(cluster&)>& add_fault, const std::string& expected,
                  const std::string& sentence, bool with_latency = true) {
  for (cluster made : ways_to_scan(with_latency)) {
    add_fault(made);
    const scan done(made);
    INFO(name(made.pattern), ", latency ", made.is_latency, ", seed ", made.seed, "\n",
         done.text());
    CHECK(done.blamed() == expected);
    CHECK(done.text() == has(sentence));
    CHECK((done.exit_code() == 0) == expected.empty());
  }
}

/// A RoCE switch hashes the addresses and the label. Without a label, the path is random.
bool takes_path_0_of(unsigned paths, flow pair, std::mt19937& random) {
  std::seed_seq hashed{pair.from, pair.to, rank{pair.label}};
  std::array<std::uint32_t, 1> hash{};
  hashed.generate(hash.begin(), hash.end());
  return (pair.label == 0 ? random() : hash[0]) % paths == 0;
}

/// Two rails with as many uplinks as ports, on which runs collide.
std::vector<cluster> colliding_clusters() {
  std::vector<cluster> all;
  for (unsigned seed = 1; seed <= (mpi_tests::is_thorough() ? 10U : 1U); ++seed) {
    for (const routing routes : {routing::ecmp, routing::fixed})
      all.push_back({.rails = 2, .rounds = 8, .seed = seed, .uplinks = 32, .routes = routes});
  }
  return all;
}

}  // namespace

TEST_SUITE_BEGIN("rails-scan");

TEST_CASE("a healthy cluster is clean, although distant pairs have 45% more latency") {
  check_blames([](cluster&) {}, "", "1024 ranks on 128 hosts, 8 rails, 4 leaves");
  const scan latencies({.is_latency = true, .pattern = pattern::all_pairs, .rounds = 9});
  CHECK(latencies.blamed().empty());
  for (const char* row : {"same leaf ", "same leaf, across rails", "3 switches, across rails"})
    CHECK(latencies.text() == has(row));
}

TEST_CASE("the pattern rails loads every port at once, and pairs only like rails") {
  cluster made{.leaves = 2, .hosts_per_leaf = 3, .joins_rails = false, .rounds = {}};
  std::set<std::size_t> loads;
  made.share = [&](flow pair, std::size_t load) {
    if (pair.pings == 0) loads.insert(load);
    return 1;
  };
  const scan done(made);
  CHECK(loads == std::set<std::size_t>{24});
  std::set<flow> pairs;
  for (const fabric::flow_record& one : done.found.records) {
    CHECK(made.rail_of(one.pair.from) == made.rail_of(one.pair.to));
    pairs.insert(one.pair);
  }
  CHECK(pairs.size() == 8 * 6 * 5);
  CHECK(done.exit_code() == 0);
}

TEST_CASE("rails that do not reach each other are no fault in any pattern") {
  cluster made{.joins_rails = false, .has_topology = false, .pattern = pattern::all_pairs};
  const scan clean(made);
  CHECK(clean.exit_code() == 0);
  CHECK(clean.text() == has("Rails 0, 1, 2, 3, 4, 5, 6, 7 do not reach each other"));
  CHECK(clean.found.records.size() == 1024 * 6);

  made.slow_ranks([](rank one) { return one == 3; }, 0);
  CHECK(scan(made).blamed() == "nic: gpu001 mlx5_3 port 1");

  for (const auto& [each, runs] : {std::pair(pattern::ring, 8 * 8),
                                   {pattern::pairs, 8 * 8},
                                   {pattern::incast, 8 * 7},
                                   {pattern::all_to_all, 8 * 8 * 7}}) {
    const scan done(
        {.leaves = 1, .hosts_per_leaf = 8, .joins_rails = false, .pattern = each, .rounds = {}});
    INFO(done.text());
    CHECK(done.exit_code() == 0);
    CHECK(std::ranges::count(done.found.records, false, &fabric::flow_record::is_probe) == runs);
  }
}

TEST_CASE("two planes are no fault, but one rail that is cut off from the rest is") {
  cluster planes{.pattern = pattern::all_pairs};
  planes.slow_runs([](flow pair) { return pair.from % 2 != pair.to % 2; }, 0);
  CHECK(scan(planes).text() == has("Rails 0+2+4+6, 1+3+5+7 do not reach each other"));
  CHECK(scan(planes).exit_code() == 0);

  cluster cut{.has_topology = false, .pattern = pattern::all_pairs};
  cut.slow_runs([](flow pair) { return (pair.from % 8 == 5) != (pair.to % 8 == 5); }, 0);
  const scan done(cut);
  CHECK(done.blamed() == "rail: rail 5");
  CHECK(done.text() == has("fails on its uplinks"));
}

TEST_CASE("a NIC") {
  check_blames([](cluster& made) { made.slow_ranks([](rank one) { return one == 77; }); },
               "nic: gpu010 mlx5_5 port 1",
               "bad NIC: rank 77 (gpu010, mlx5_5 port 1) is slow with everyone: ");
}

TEST_CASE("a host") {
  check_blames([](cluster& made) { made.slow_ranks([](rank one) { return one / 8 == 40; }); },
               "host: gpu041", "bad host: gpu041 (ranks 320, 321, ");
}

TEST_CASE("one rail of a leaf") {
  check_blames(
      [](cluster& made) {
        made.slow_ranks([](rank one) { return one / 256 == 1 && one % 8 == 3; });
      },
      "rail: rail 3 of leaf2",
      "bad rail: rail 3 of leaf2 (32 ranks, such as gpu033 mlx5_3 port 1) is slow on all its "
      "ports");
}

TEST_CASE("a leaf, even if it is one of two") {
  check_blames([](cluster& made) { made.slow_ranks([](rank one) { return one / 256 == 2; }); },
               "leaf: leaf3", "bad leaf: leaf3 (256 ranks, ");
  // Every pair that crosses the spine is then slow too.
  for (const bool is_latency : {false, true}) {
    cluster two{.leaves = 2, .hosts_per_leaf = 64, .is_latency = is_latency};
    two.slow_ranks([](rank one) { return one >= 512; });
    CHECK(scan(two).blamed() == "leaf: leaf2");
  }
}

TEST_CASE("the uplinks of a leaf, and one direction of them") {
  cluster made;
  made.slow_runs([](flow pair) { return (pair.from / 256 == 1) != (pair.to / 256 == 1); });
  CHECK(scan(made).blamed() == "leaf: leaf2");
  CHECK(scan(made).text() == has("is slow on its uplinks: "));

  cluster outward;
  outward.slow_runs([](flow pair) { return pair.from / 256 == 1 && pair.to / 256 != 1; });
  const scan done(outward);
  CHECK(done.blamed() == "leaf: leaf2");
  CHECK(done.text() == has("on its uplinks, when its ports are the clients"));
}

TEST_CASE("the spine, in bandwidth") {
  const auto slow_spine = [](cluster& made) {
    made.slow_runs([copy = made](flow pair) { return copy.crosses_spine(pair); }, 0.6);
  };
  check_blames(slow_spine, "spine: core", "bad spine: core is slow for the pairs that cross it",
               false);

  // No latency says that three switches are too slow, and nothing else may be blamed for them.
  cluster latencies{.is_latency = true};
  slow_spine(latencies);
  CHECK(scan(latencies).blamed().empty());

  cluster one_plane;
  one_plane.slow_runs(
      [](flow pair) { return pair.from % 8 == 6 && pair.from / 256 != pair.to / 256; });
  CHECK(scan(one_plane).blamed() == "spine: rail 6 of core");

  cluster dead;
  dead.slow_runs([](flow pair) { return pair.from / 256 != pair.to / 256; }, 0);
  CHECK(scan(dead).blamed() == "spine: core");
}

TEST_CASE("one spine switch or uplink of several, on fixed routes") {
  cluster spine{.rounds = 16};
  spine.slow_runs([](flow pair) {
    return pair.from / 256 != pair.to / 256 && ((pair.from / 8) + (pair.to / 8 * 3)) % 7 == 0;
  });
  CHECK(scan(spine).blamed() == "spine: the spine");

  cluster uplink{.rounds = 32};
  uplink.slow_runs([](flow pair) {
    return pair.from / 256 == 2 && pair.from % 8 == 1 && pair.to / 256 != 2 &&
           ((pair.from / 8) + (pair.to / 8 * 3)) % 7 == 0;
  });
  CHECK(scan(uplink).blamed() == "rail: rail 1 of leaf3");
}

TEST_CASE("runs that collide on the uplinks of a healthy fabric are no fault") {
  for (const cluster& made : colliding_clusters()) {
    cluster unknown = made;
    unknown.has_topology = false;
    cluster every_pair = made;
    every_pair.pattern = pattern::all_pairs;
    const cluster small{.leaves = 2,
                        .hosts_per_leaf = 4,
                        .rounds = {},
                        .seed = made.seed,
                        .uplinks = 4,
                        .routes = made.routes};
    for (const cluster& each : {made, unknown, every_pair, small}) {
      const scan done(each);
      INFO("seed ", made.seed, "\n", done.text());
      CHECK(done.exit_code() == 0);
    }
    // With up to 31 other runs on each of two links, 1 - (31/32)^62 = 86% collide at most.
    const scan done(made);
    CHECK(done.found.congested_share > 0.6);
    CHECK(done.found.congested_share < 0.88);
    CHECK(done.text() == has("% of the runs between switches were slow only under load"));
    CHECK(done.steps < 12 * done.found.steps);
  }
  CHECK(scan({.rails = 2}).found.congested_share == 0);
  CHECK(scan({.rails = 2, .uplinks = 32, .routes = routing::adaptive}).found.congested_share == 0);
}

TEST_CASE("collisions hide no fault") {
  for (const cluster& healthy : colliding_clusters()) {
    const auto blamed_with = [&](const std::function<void(cluster&)>& add_fault) {
      cluster made = healthy;
      add_fault(made);
      return scan(made).blamed();
    };
    const auto with_slow = [&](const std::function<bool(flow)>& is_bad, double left = 0.4) {
      return blamed_with([&](cluster& made) { made.slow_runs(is_bad, left); });
    };
    const auto crosses = [&](flow pair) { return healthy.crosses_spine(pair); };
    INFO("seed ", healthy.seed, ", routing ", static_cast<int>(healthy.routes));
    CHECK(with_slow(crosses, 0.6) == "spine: core");
    CHECK(with_slow([&](flow pair) { return crosses(pair) && pair.from % 2 == 1; }) ==
          "spine: rail 1 of core");
    CHECK(with_slow([&](flow pair) {
            return crosses(pair) && ((pair.from / 2) + (pair.to / 2 * 3)) % 7 == 0;
          }) == "spine: the spine");
    CHECK(with_slow([](flow pair) { return (pair.from / 64 == 1) != (pair.to / 64 == 1); }) ==
          "leaf: leaf2");
    CHECK(with_slow([](flow pair) { return pair.from == 77 || pair.to == 77; }) ==
          "nic: gpu039 mlx5_1 port 1");
    // These are good without the load.
    CHECK(blamed_with([](cluster& made) { made.uplinks = 16; }).starts_with("spine: "));
    CHECK(blamed_with([](cluster& made) {
            made.share = [](flow pair, std::size_t load) {
              return load > 1 && (pair.from / 2 == 9 || pair.to / 2 == 9) ? 0.5 : 1;
            };
          }) == "host: gpu010");
  }
  CHECK(scan({.leaves = 8,
              .hosts_per_leaf = 16,
              .rails = 2,
              .uplinks = 6,
              .routes = routing::adaptive})
            .blamed()
            .starts_with("spine: "));
}

TEST_CASE("a test that waits for round trips is slower over the spine, and that is no fault") {
  // 16 reads of 4 KiB.
  cluster made{.rails = 2, .bytes_in_flight = 65536};
  made.slow_runs([copy = made](flow pair) { return copy.crosses_spine(pair); }, 2 / 2.9);
  CHECK(scan(made).exit_code() == 0);
  made.bytes_in_flight = 16 * 65536;
  CHECK(scan(made).blamed() == "spine: core");

  cluster atomics{.leaves = 1, .hosts_per_leaf = 4, .rails = 1, .bytes_in_flight = 0};
  atomics.slow_runs([](flow) { return true; }, 1e-5);
  atomics.slow_ranks([](rank one) { return one == 1; });
  CHECK(scan(atomics).text() == has("where a good pair has 0.00"));
  CHECK_FALSE(support::contains(scan(atomics).text(), "0.00 "));
}

TEST_CASE("a block need not be a switch") {
  cluster made{.leaves = 2, .hosts_per_leaf = 8, .rails = 1, .cable_of = [](rank one) {
                 return one == 7 ? 8 : one;
               }};
  CHECK(scan(made).blamed() == "miscabled: gpu008 mlx5_0 port 1");
  made.has_blocks = true;
  CHECK(scan(made).exit_code() == 0);
}

TEST_CASE("a fault that only the load of all rails brings out") {
  cluster made;
  made.share = [](flow pair, std::size_t load) {
    return load >= 8 && (pair.from / 8 == 9 || pair.to / 8 == 9) ? 0.5 : 1;
  };
  CHECK(scan(made).blamed() == "host: gpu010");
}

TEST_CASE("a large fault hides no small one") {
  cluster made{.rounds = 12};
  made.slow_runs([](flow pair) { return pair.from / 256 != pair.to / 256; }, 0.6);
  made.slow_ranks([](rank one) { return one == 77; });
  CHECK(scan(made).blamed() == "spine: core; nic: gpu010 mlx5_5 port 1");

  cluster dead_nics{.rounds = 12};
  dead_nics.slow_ranks([](rank one) { return one / 256 == 0; });
  dead_nics.slow_ranks([](rank one) { return one == 77 || one == 85; }, 0);
  CHECK(scan(dead_nics).blamed() ==
        "nic: gpu010 mlx5_5 port 1; nic: gpu011 mlx5_5 port 1; leaf: leaf1");
}

TEST_CASE("many bad NICs on a switch are not the switch, and one link is no NIC") {
  cluster made{.rounds = 16};
  made.slow_ranks([](rank one) { return one < 64 && one % 8 == 2; });
  const scan done(made);
  CHECK(done.found.outliers.size() == 8);
  for (const fabric::outlier& one : done.found.outliers)
    CHECK(one.type == fabric::outlier::kind::nic);

  cluster link;
  link.slow_runs([](flow pair) { return pair == flow{1016, 0} || pair == flow{0, 1016}; });
  CHECK(scan(link).blamed() == "link: 0 1016");
}

TEST_CASE("miscabled ports, which cost no bandwidth if a spine joins the rails") {
  const std::string both = "miscabled: gpu010 mlx5_3 port 1; miscabled: gpu010 mlx5_4 port 1";
  check_blames([](cluster& made) { made.cable_of = swapping(75, 76); }, both,
               "gpu010 mlx5_3 port 1 belongs on rail 3 of leaf1, but is on rail 4 of leaf1: ");

  const scan separate({.joins_rails = false,
                       .has_topology = false,
                       .pattern = pattern::all_pairs,
                       .cable_of = swapping(75, 76)});
  CHECK(separate.blamed() == both);
  CHECK(separate.text() ==
        has("belongs on rail 4, but is on rail 3: it reaches that, and not its"));
  CHECK(separate.found.separate_rails.size() == 8);

  CHECK(scan({.cable_of = swapping(75, 331)}).text() ==
        has("gpu010 mlx5_3 port 1 belongs on rail 3 of leaf1, but is on rail 3 of leaf2"));

  const scan two_hosts({.leaves = 1, .hosts_per_leaf = 2, .cable_of = swapping(11, 12)});
  CHECK(two_hosts.text() == has("Or else gpu002 mlx5_3 port 1 is miscabled"));
}

TEST_CASE("pairs from a file are judged by the distances that it names") {
  cluster made{.has_topology = false, .is_latency = true, .pattern = pattern::listed, .rounds = {}};
  made.pairs = "gpu[001-016] gpu[017-032] near\ngpu[001-064] gpu[065-128] far\n";
  const scan clean(made);
  CHECK(clean.found.records.size() == 80 * 8);
  CHECK(clean.exit_code() == 0);

  made.is_latency = false;
  cluster nic = made;
  nic.slow_ranks([](rank one) { return one == 1000; });
  CHECK(scan(nic).blamed() == "nic: gpu126 mlx5_0 port 1");

  const auto is_far = [](flow pair) { return pair.from / 256 != pair.to / 256; };
  made.slow_runs(is_far);
  CHECK(scan(made).exit_code() == 0);
  made.slow_runs(is_far, 0);
  CHECK(scan(made).blamed() == "spine: the spine");
  CHECK(scan(made).text() == has("for the pairs that cross it (far)"));
}

TEST_CASE("a named distance within a leaf does not cross its uplinks") {
  cluster made{
      .leaves = 2, .hosts_per_leaf = 8, .rails = 1, .pattern = pattern::listed, .rounds = {}};
  made.pairs = "gpu[001-004] gpu[005-008] near\ngpu[009-012] gpu[013-016] near\n";
  made.slow_ranks([](rank one) { return one >= 8; });
  const scan done(made);
  CHECK(done.blamed() == "leaf: leaf2");
  CHECK(done.text() == has("is slow on all its ports"));
}

TEST_CASE("a listed pair whose rails do not reach each other fails") {
  const scan done({.leaves = 1,
                   .hosts_per_leaf = 2,
                   .rails = 2,
                   .joins_rails = false,
                   .pattern = pattern::listed,
                   .rounds = {},
                   .pairs = "gpu001:mlx5_0 gpu002:mlx5_0\ngpu001:mlx5_0 gpu002:mlx5_1\n"});
  CHECK(done.exit_code() == 1);
  CHECK(done.output().verdict().value().what() == has("2 runs did not finish"));
}

TEST_CASE("a sweep of labels finds the path that single runs miss") {
  cluster made{.rounds = 2, .labels = 8};
  const scan clean(made);
  CHECK(clean.exit_code() == 0);
  CHECK(clean.text() == has("Paths: flow labels 1 to 8, each in "));
  std::set<rank> senders;
  for (const fabric::flow_record& one : clean.found.records) {
    if (one.pair.label == 8 && made.crosses_spine(one.pair)) senders.insert(one.pair.from);
  }
  CHECK(senders.size() == 1024);

  std::mt19937 random(3);
  const auto is_on_bad_uplink = [&](flow pair) {
    return pair.from / 256 == 1 && pair.from % 8 == 2 && pair.to / 256 != 1 &&
           takes_path_0_of(32, pair, random);
  };
  made.slow_runs(is_on_bad_uplink);
  const scan done(made);
  std::size_t bad = 0;
  for (const fabric::flow_record& one : done.found.records) {
    if (one.pair.label == 0) continue;
    CHECK_MESSAGE(one.is_bad == is_on_bad_uplink(one.pair), one.pair.from, " ", one.pair.label);
    bad += one.is_bad ? 1 : 0;
  }
  CHECK(bad > 2);
  CHECK(done.exit_code() == 3);
  CHECK(done.text() == has("every bad path has an end on rail 2 of leaf2"));
  made.labels = 0;
  CHECK(scan(made).blamed().empty());
}

TEST_CASE("a bad path's finding has the commands that reproduce it") {
  cluster made{.leaves = 2, .hosts_per_leaf = 1, .rails = 1, .labels = 20};
  made.slow_runs([](flow pair) { return pair.label == 13 && pair.from == 1; }, 0);
  const scan done(made);
  CHECK(done.exit_code() == 1);
  CHECK(done.output().outlier_text(done.found.outliers.at(0)) ==
        "bad path: flow label 13 fails in 1 of its 2 runs: status 12. To reproduce it, run "
        "`ib_write_bw -s '1 M' -d mlx5_0 -i 1 --flow_label 13` on gpu001, and then "
        "`ib_write_bw -s '1 M' -d mlx5_0 -i 1 --flow_label 13 gpu001` on gpu002");
}

TEST_SUITE_END();

}  // namespace rails_tests
