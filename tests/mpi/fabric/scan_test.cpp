// The schedule and the search for outliers, on simulated clusters.

#include <chrono>
#include <cmath>
#include <random>
#include <set>

#include <doctest/doctest.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mpi/fabric/fabric_scan.hpp"
#include "mpi/fabric/job.hpp"
#include "mpi/fabric/result_file.hpp"
#include "mpi/fabric/runner.hpp"

namespace fabric = verbench::tools::mpi::fabric;
using fabric::flow;
using fabric::pattern;
using fabric::rank;

namespace {

std::vector<fabric::member> cluster_of(rank ranks, rank on_a_host = 1, rank ports = 1,
                                       std::uint32_t cores = 64) {
  std::vector<fabric::member> members(ranks);
  for (rank each = 0; each < ranks; ++each) {
    members[each].identity.name = fmt::format("node{}", each / on_a_host);
    members[each].identity.device = fmt::format("nic{}", each % on_a_host % ports);
    members[each].identity.device_port = 1;
    for (std::uint32_t core = 0; core < cores; ++core) members[each].cores.push_back(core);
  }
  return members;
}

/// A good pair has 100 Gb/s. `share_of` gives what is left of that; 0 makes the run fail.
struct fake_cluster {
  fake_cluster(std::vector<fabric::member> ranks, pattern pattern,
               const std::function<double(flow)>& share_of, bool latency = false)
      : members(std::move(ranks)), places(members) {
    args.test = "made up";
    args.schedule = {pattern, static_cast<rank>(members.size()), latency};
    args.metric = {latency, latency};
    args.benchmark.output.look.unit = verbench::report::bandwidth_unit::gigabits;
    const auto measure = [&](std::span<const flow> flows) {
      std::vector<fabric::run_result> results;
      for (const flow pair : flows) {
        const double share = share_of(pair);
        results.push_back(share == 0
                              ? fabric::run_result{{}, "status 12", 1}
                              : fabric::run_result{{latency ? 1 / share : 100 * share}, "", 0});
      }
      return results;
    };
    found = scan_fabric({args.schedule, args.metric, 1, measure}, members, places);
  }

  [[nodiscard]] fabric::scan_output output() const {
    return {args, members, places, found, {}, "no MPI"};
  }
  [[nodiscard]] std::string outlier_texts() const {
    std::string text;
    for (const fabric::outlier& one : found.outliers) text += output().outlier_text(one) + '\n';
    return text;
  }

  std::vector<fabric::member> members;
  fabric::layout places;
  fabric::arguments args;
  fabric::findings found;
};

auto slow_if(const std::function<bool(flow)>& is_bad, double share = 0.5) {
  return [=](flow pair) { return is_bad(pair) ? share : 1; };
}

bool touches_two(flow pair) { return pair.from == 2 || pair.to == 2; }

}  // namespace

TEST_SUITE_BEGIN("scan");

TEST_CASE("all-pairs has N-1 rounds of disjoint pairs, or N, and each pair once") {
  for (rank ranks = 2; ranks <= 33; ++ranks) {
    const fabric::schedule plan{pattern::all_pairs, ranks, true};
    CHECK(plan.rounds() == (ranks % 2 == 0 ? ranks - 1 : ranks));
    std::multiset<flow> met;
    for (std::uint32_t round = 0; round < plan.rounds(); ++round) {
      std::set<rank> busy;
      for (const flow pair : plan.round(round)) {
        busy.insert({pair.from, pair.to});
        met.insert(std::min(pair, pair.reversed()));
      }
      CHECK(busy.size() == ranks / 2 * 2);
    }
    CHECK(met.size() == ranks * (ranks - 1) / 2);
    CHECK(std::set(met.begin(), met.end()).size() == met.size());
  }
}

TEST_CASE("the other patterns, samples, and the limits on ranks") {
  using flows = std::vector<flow>;
  CHECK(fabric::schedule{pattern::pairs, 4}.round(1) == flows{{2, 0}, {3, 1}});
  CHECK(fabric::schedule{pattern::ring, 3}.round(0) == flows{{0, 1}, {1, 2}, {2, 0}});
  CHECK(fabric::schedule{pattern::incast, 3}.round(0) == flows{{1, 0}, {2, 0}});
  CHECK(fabric::schedule{pattern::all_to_all, 3}.round(0).size() == 6);
  CHECK(fabric::schedule{pattern::all_to_all, 3, true}.round(0) == flows{{0, 1}, {0, 2}, {1, 2}});
  const fabric::schedule sample{pattern::all_pairs, 4096, false, 5};
  CHECK(sample.rounds() == 5);
  CHECK(sample.round(4).size() == 4096);
  CHECK(sample.round(4) != sample.round(3));
  // Rank 1's two partners are half the cluster apart, and not neighbours.
  const fabric::schedule two{pattern::all_pairs, 128, true, 2};
  CHECK(std::ranges::count(two.round(0), flow{1, 126}) == 1);
  CHECK(std::ranges::count(two.round(1), flow{1, 62}) == 1);
  CHECK_NOTHROW(sample.check());
  CHECK_THROWS_WITH((fabric::schedule{pattern::all_pairs, 4096}.check()),
                    doctest::Contains("--rounds 1025"));
  CHECK_THROWS_WITH((fabric::schedule{pattern::all_to_all, 66}.check()),
                    doctest::Contains("at most 65"));
}

TEST_CASE("pairs run in separate batches if they share a port, or if cores are short") {
  const auto batches = [](const std::vector<fabric::member>& members) {
    const std::vector<flow> across{{0, 4}, {1, 5}, {2, 6}, {3, 7}};
    const fabric::layout places(members);
    return fabric::runner(members, places, 1, {}).make_batches(across).size();
  };
  CHECK(batches(cluster_of(8)) == 1);
  CHECK(batches(cluster_of(8, 4, 4)) == 1);
  CHECK(batches(cluster_of(8, 4, 2)) == 2);
  CHECK(batches(cluster_of(8, 4, 4, 1)) == 4);
  CHECK(batches(cluster_of(8, 8, 8, 4)) == 2);
}

TEST_CASE("a bad host is told from a bad link and a bad direction, with any pattern") {
  for (const pattern pattern :
       {pattern::all_pairs, pattern::pairs, pattern::ring, pattern::incast, pattern::all_to_all}) {
    INFO(name(pattern));
    CHECK(fake_cluster(cluster_of(8), pattern, slow_if(touches_two)).outlier_texts() ==
          "bad host: rank 2 (node2, nic0 port 1) is slow with everyone: 50.00 Gb/sec, where a good "
          "pair has 100.00\n");
    CHECK(fake_cluster(cluster_of(8), pattern, slow_if(touches_two), true).outlier_texts() ==
          "bad host: rank 2 (node2, nic0 port 1) is slow with everyone: 2.00 usec, where a good "
          "pair has 1.00\n");
  }
  const auto outlier_texts = [](pattern pattern, const std::function<bool(flow)>& is_bad,
                                double share = 0.5) {
    return fake_cluster(cluster_of(8), pattern, slow_if(is_bad, share)).outlier_texts();
  };
  CHECK(outlier_texts(pattern::all_pairs, [](flow pair) { return pair.from == 2; }) ==
        support::has("everyone as the client"));
  CHECK(outlier_texts(pattern::all_pairs, touches_two, 0) ==
        support::has("port 1) fails with everyone: status 12"));
  for (const pattern pattern : {pattern::all_pairs, pattern::pairs}) {
    CHECK(outlier_texts(pattern, [](flow pair) {
            return pair == flow{5, 1};
          }).starts_with("bad direction: from rank 5 (node5, nic0 port 1) to rank 1 "));
    const std::string link =
        outlier_texts(pattern, [](flow pair) { return pair.from * pair.to == 5; });
    CHECK(link.starts_with("bad link: between rank 1 "));
    CHECK(support::lines(link).size() == 1);
  }
  CHECK(outlier_texts(pattern::all_pairs, touches_two, 0.8).empty());
  for (const rank ranks : {3U, 4U})
    CHECK(fake_cluster(cluster_of(ranks), pattern::all_pairs, slow_if(touches_two))
              .outlier_texts()
              .starts_with("bad host: rank 2 "));
}

TEST_CASE("a cluster in which nearly every run is bad is not clean") {
  const auto touches_root = [](flow pair) { return pair.to == 0; };
  CHECK(fake_cluster(cluster_of(8), pattern::incast, slow_if(touches_root))
            .outlier_texts()
            .starts_with("bad host: rank 0 "));
  const std::string two_of_four =
      fake_cluster(cluster_of(4), pattern::all_pairs,
                   slow_if([](flow pair) { return pair.from + pair.to > 1; }, 0.1))
          .outlier_texts();
  CHECK(support::lines(two_of_four).size() == 2);
  CHECK(two_of_four.starts_with("bad host: rank 2 "));
}

TEST_CASE("runs within a host are judged apart, and a host's ranks are named together") {
  const fake_cluster cable(cluster_of(16, 4), pattern::all_pairs, [](flow pair) {
    if (pair.from / 4 == pair.to / 4) return 3.0;
    return pair.from / 4 == 1 || pair.to / 4 == 1 ? 0.25 : 1;
  });
  CHECK(cable.outlier_texts() ==
        "bad host: node1 (ranks 4, 5, 6, 7) is slow with everyone: 25.00 Gb/sec, where a good pair "
        "has 100.00\n");
  CHECK(cable.output().verdict().value().kind() == verbench::failure::missed_limit);
}

TEST_CASE("two ranks that share a port, and meet nobody else, are a NIC and no link") {
  std::vector<fabric::member> members = cluster_of(8, 8, 4);
  for (rank each = 0; each < 8; ++each) members[each].rail = each % 4;
  const fake_cluster one_host(members, pattern::rails, slow_if(touches_two));
  CHECK(one_host.outlier_texts().starts_with("bad NIC: node0 nic2 port 1 (ranks 2, 6) is slow"));
}

TEST_CASE("noise of any size blames nobody, and hides no bad link") {
  std::mt19937 random(7);
  int alarms = 0;
  int found = 0;
  constexpr int clusters = 40;
  for (int trial = 0; trial < clusters; ++trial) {
    // A third of all runs get a third of the rate, as where ranks outnumber cores.
    const auto noise = [&] {
      return (random() % 3 == 0 ? 0.33 : 1) * (0.9 + (static_cast<double>(random() % 200) / 1000));
    };
    alarms +=
        fake_cluster(cluster_of(16), pattern::all_pairs, [&](flow /*pair*/) { return noise(); })
                .outlier_texts()
                .empty()
            ? 0
            : 1;
    const fake_cluster faulty(cluster_of(16), pattern::all_pairs,
                              [&](flow pair) { return noise() * (pair == flow{3, 9} ? 0.1 : 1); });
    found += support::contains(faulty.outlier_texts(), "from rank 3 (node3, nic0 port 1) to rank 9")
                 ? 1
                 : 0;
  }
  CHECK(alarms == 0);
  CHECK(found == clusters);
}

TEST_CASE("a run that fails once is no outlier, but fails the scan") {
  bool has_failed = false;
  const fake_cluster flaky(cluster_of(4), pattern::all_pairs,
                           [&](flow /*pair*/) { return std::exchange(has_failed, true) ? 1 : 0; });
  CHECK(flaky.outlier_texts().empty());
  CHECK(flaky.output().text() == support::has("rank 0 to rank 3, the first time only: status 12"));
  CHECK(flaky.output().verdict().value().kind() == verbench::failure::run_failed);
}

TEST_CASE("a large cluster is scanned, saved and reported") {
  const rank ranks = mpi_tests::is_thorough() ? 1024 : 128;
  const auto began = std::chrono::steady_clock::now();
  const auto seconds = [&] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  };
  std::mt19937 random(7);
  const fake_cluster large(cluster_of(ranks, 8, 8), pattern::all_pairs, [&](flow pair) {
    const bool is_bad = pair.from == 77 || pair.to == 77 || pair == flow{100, 9};
    return (is_bad ? 0.5 : 1) * (0.98 + (static_cast<double>(random() % 40) / 1000));
  });
  const double searched = seconds();
  CHECK(large.found.records.size() == std::size_t{ranks} * (ranks - 1));
  REQUIRE(large.found.outliers.size() == 2);
  CHECK(large.found.outliers[0].ranks == std::vector<rank>{77});
  CHECK(large.found.outliers[1].ranks == std::vector<rank>{100, 9});

  const support::scratch_folder folder;
  std::ofstream(folder / "f.json") << as_json(large.output(), {});
  const double written = seconds();
  const support::finished page =
      mpi_tests::run_job(mpi_tests::our_tool("report -o /dev/stdout " + (folder / "f.json")));
  CHECK(page.err.empty());
  CHECK(page.out == support::has("bad NIC: rank 77 (node9, nic5 port 1)"));
  MESSAGE(ranks, " ranks: searched after ", searched, " s, written after ", written,
          " s, drawn after ", seconds(), " s");
}

TEST_SUITE_END();
