// Reading fabric results, and comparing them.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <random>
#include <string>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "compare/made_up_fabric.hpp"
#include "compare/samples.hpp"
#include "results/comparison/compare.hpp"
#include "results/comparison/fabric/comparison.hpp"

using namespace verbench::tools::results;
using namespace verbench::tools::results;
using namespace made_up;
using namespace samples;
using support::has;

namespace {

comparison_outcome between_fabrics(const saved_fabric& older, const saved_fabric& newer,
                                   const criteria& chosen = {}) {
  return compare_results(as_result(older), as_result(newer), chosen);
}

bool regresses(const saved_fabric& older, const saved_fabric& newer) {
  return !between_fabrics(older, newer).regressed.empty();
}

/// Noise of 2% in each pair and 1% in each rank. One pair in 100 also dips by up to 60%, and is run
/// again, as a real one is, if that takes it past the tolerance.
saved_fabric with_noise(saved_fabric fabric, std::mt19937& random) {
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> uniform;
  std::vector<double> of_rank(fabric.ranks.size());
  for (double& each : of_rank) each = 0.01 * normal(random);
  for (saved_pair& pair : fabric.pairs) {
    const double boolean = pair.values[0] * std::exp(of_rank[pair.from] + of_rank[pair.to]);
    const auto measure = [&] { return boolean * std::exp(0.02 * normal(random)); };
    pair.values[0] = measure() * (uniform(random) < 0.01 ? 1 - (0.6 * uniform(random)) : 1);
    if (pair.values[0] < 75) pair.again = measure();
  }
  return fabric;
}

/// The share of noisy reruns in which `is_found` holds, after `damage`.
double share_of_reruns(std::string_view title, rank_number ranks,
                       const std::function<void(saved_fabric&)>& damage,
                       const std::function<bool(const fabric_verdict&)>& is_found) {
  const char* asked = std::getenv("COMPARE_TRIALS");
  const int trials = asked != nullptr ? std::stoi(asked) : static_cast<int>(640 / ranks);
  std::mt19937 random(ranks);
  const saved_fabric healthy = healthy_fabric(ranks);
  saved_fabric damaged = healthy;
  damage(damaged);
  double found = 0;
  for (int trial = 0; trial < trials; ++trial) {
    const saved_fabric older = with_noise(healthy, random);
    const saved_fabric newer = with_noise(damaged, random);
    found += is_found(judge_fabric(older, newer, match_fabrics(older, newer), {})) ? 1 : 0;
  }
  if (asked != nullptr) fmt::print("# {}, {} ranks: {:.1f}%\n", title, ranks, 100 * found / trials);
  return found / trials;
}

bool blames_first_pair(const fabric_verdict& found) {
  return std::ranges::any_of(found.pairs, [](const changed_pair& pair) {
    return pair.now->from == 0 && pair.now->to == 1;
  });
}

}  // namespace

TEST_CASE("a fabric result opens whole") {
  const saved_result found = parsed(fabric_document);
  CHECK(found.kind == origin::fabric);
  CHECK(found.problem == "a run failed");
  const saved_fabric& fabric = *found.fabric;
  CHECK(fabric.status == run_status::failed);
  CHECK(fabric.size_bytes == 65536);
  CHECK(fabric.reference == 91.2);
  CHECK(fabric.ranks.at(1).about == facts{{"host", "b"}, {"device", "mlx5_1"}, {"port", "2"}});
  CHECK(fabric.ranks.at(2).problem == "no RDMA device");
  CHECK(fabric.outliers.at(0).ranks == std::vector<rank_number>{1, 0});
  const pair_distribution spread(fabric);
  CHECK(spread.pairs() == 2);
  CHECK(spread.at(0) == 40);
  CHECK(spread.at(1) == 90.625);
}

TEST_CASE("a fabric result that contradicts itself is refused by name") {
  const auto with = [](std::string_view from, std::string_view to) {
    return refusal_to_read(replaced(std::string(fabric_document), from, to));
  };
  CHECK(with(R"("to":2)", R"("to":3)") == has("rows[2].to is 3, not one of its 3 ranks"));
  CHECK(with(R"("to":2)", R"("to":0)") == has("rows[2].to is 0, not another rank"));
  CHECK(with(R"("to":2)", R"("to":1)") == has("rows[0] and rows[2] are both of ranks 0 and 1"));
  CHECK(with(R"("symmetric":false)", R"("symmetric":true)") == has("rows[0] and rows[1] are both"));
  CHECK(with(R"("rank":1)", R"("rank":0)") == has("ranks[1].rank is 0, not 1"));
  CHECK(with(R"(,"host":"c")", "") == has("ranks[2].host is missing"));
  CHECK(with("[1,0]", "[1]") == has("outliers[0].ranks is an array, not two ranks"));
  CHECK(with("[1,0]", "[1,9]") == has("outliers[0].ranks[1] is 9"));
  CHECK(with("[7]", "[-7]") == has("rows[2].values[0] is -7"));
  CHECK(with(R"("probe":true)", R"("probe":1)") == has("probe is 1, not true or false"));
  CHECK(with(R"("gbps")", R"("lost")") == has("not one of gbps, median_us"));
  std::string too_many = R"("ranks":[)";
  for (std::size_t rank = 2; rank < max_ranks; ++rank) too_many += "0,";
  CHECK(with(R"("ranks":[{)", too_many + '{') == has("it has 65537 ranks, and the limit is 65536"));
}

TEST_CASE("a fabric is compared only with one of the same test, on some of the same hosts") {
  const saved_fabric older = healthy_fabric(3);
  const saved_result benchmark = parsed(text_of("write_bw-0.1.0.json"));
  const has other_kind("'fabric.json' is a fabric result, and 'given' is not");
  CHECK(refusal_of([&] { compare_results(as_result(older), benchmark, {}); }) == other_kind);
  CHECK(refusal_of([&] { compare_results(benchmark, as_result(older), {}); }) == other_kind);
  CHECK(refusal_of([&] { between_fabrics(older, older, {{}, {figure::p99_us}}); }) ==
        has("have only gbps"));

  saved_fabric newer = older;
  const auto refusal = [&] { return refusal_of([&] { between_fabrics(older, newer); }); };
  for (saved_rank& rank : newer.ranks) rank.about[0].second += "x";
  CHECK(refusal() == has("no pair ran in both"));
  newer.test = "ib_read_bw RC";
  CHECK(refusal() == has("one ran ib_write_bw RC, and the other ib_read_bw RC"));
}

TEST_CASE("pairs match by where their ranks are, however those are numbered") {
  saved_fabric older = healthy_fabric(5);
  SUBCASE("in each direction") { pair_in(older, 0, 1).values = {10}; }
  SUBCASE("as one") {
    older = healthy_latencies(5);
    pair_in(older, 0, 1).values = {900};
  }
  saved_fabric newer = older;
  std::ranges::reverse(newer.ranks);
  CHECK(regresses(older, newer));
  for (saved_pair& pair : newer.pairs) {
    pair = {4 - pair.from, 4 - pair.to, pair.values};
    if (newer.symmetric) std::swap(pair.from, pair.to);
  }
  CHECK(
      between_fabrics(older, newer).text ==
      has(fmt::format("No regression. The whole: +0.0%. Of {} pairs in both", older.pairs.size())));
}

TEST_CASE("ranks that share a port match in order") {
  saved_fabric older = healthy_fabric(3);
  older.ranks[1] = older.ranks[2] = older.ranks[0];
  CHECK(match_fabrics(older, older).older_rank == std::vector<std::optional<rank_number>>{0, 1, 2});
}

TEST_CASE("a slow pair counts by how well it was measured") {
  const saved_fabric older = healthy_fabric(6);
  const auto when = [&](const saved_pair& measured, const criteria& chosen = {}) {
    saved_fabric newer = older;
    pair_in(newer, 0, 1) = measured;
    return between_fabrics(older, newer, chosen).text;
  };
  CHECK(when({0, 1, {70}}) == has("100.0      70.00    -30.0%  node0 mlx5_0:1 (rank 0) -> node1"));
  CHECK(when({0, 1, {70}}, {40}) == has("No regression"));
  CHECK(when({0, 1, {85}}) == has("0 worse than the rest, 1 unclear"));
  CHECK(when({0, 1, {85}}, {10}) == has("1 worse than the rest"));
  CHECK(when({0, 1, {85, 84, 99}}) == has("1 worse than the rest"));
  CHECK(when({0, 1, {50}, 85}) == has("1 worse than the rest"));
  CHECK(when({0, 1, {50}, 99}) == has("No regression"));
  CHECK(when({0, 1, {}}) == has("1 newly failing"));
  CHECK(when({0, 1, {1}, {}, "", true}) == has("The whole: +0.0%. Of 29 pairs"));
  CHECK(when({0, 1, {300}}) == has("No regression"));

  saved_fabric dipped = older;
  pair_in(dipped, 0, 1).values = {85};
  const comparison_outcome unclear = between_fabrics(older, dipped);
  const std::string advice = refusal_of([&] { throw_if_unclear(unclear, {.fail_unclear = true}); });
  CHECK(advice == has("unclear"));
  CHECK_FALSE(support::contains(unclear.text + advice, "suite"));
}

TEST_CASE("a second run with no contention excuses a pair, and is no figure to live up to") {
  saved_fabric calm = healthy_fabric(4);
  calm.pattern = "all-to-all";
  saved_fabric jostled = calm;
  pair_in(jostled, 0, 1) = {0, 1, {50}, 300};
  CHECK(!regresses(calm, jostled));
  CHECK(!regresses(jostled, calm));
}

TEST_CASE("a latency regresses upwards") {
  const saved_fabric quick = healthy_latencies(5);
  saved_fabric slow = quick;
  scale_rank(slow, 2, 1.2);
  CHECK(between_fabrics(quick, slow).text == has("node2: in 4 of the 4 pairs"));
  CHECK(!regresses(slow, quick));
}

TEST_CASE("a rank that loses its device, or a run that fails, is a regression") {
  const saved_fabric older = healthy_fabric(3);
  saved_fabric newer = older;
  newer.pairs.clear();
  SUBCASE("a rank") {
    newer.ranks[1] = {{{"host", "node1"}}, "no RDMA device"};
    CHECK(between_fabrics(older, newer).text == has("node1 (rank 1): no RDMA device"));
  }
  SUBCASE("the run") { newer.status = run_status::failed; }
  CHECK(regresses(older, newer));
}

TEST_CASE("a pair that has vanished is a regression, unless that is allowed") {
  const saved_fabric older = healthy_fabric(4);
  saved_fabric newer = older;
  SUBCASE("alone") { newer.pairs.pop_back(); }
  SUBCASE("with its rank") { newer = healthy_fabric(3); }
  CHECK(regresses(older, newer));
  CHECK(between_fabrics(older, newer).text == has(":\n  node3 mlx5_0:1 (rank 3)"));
  CHECK(between_fabrics(older, newer).text == has("missing, which --allow-missing would allow."));
  CHECK(between_fabrics(older, newer, {.allow_missing = true}).regressed.empty());
  CHECK(between_fabrics(newer, newer).regressed.empty());
  CHECK(between_fabrics(healthy_fabric(3), older).regressed.empty());
}

TEST_CASE("a test that the devices no longer have is a regression, and never a pass") {
  const saved_fabric older = healthy_fabric(3);
  saved_fabric newer = older;
  newer.status = run_status::unsupported;
  newer.pairs.clear();
  CHECK(regresses(older, newer));
  CHECK(refusal_of([&] { between_fabrics(older, newer, {.allow_missing = true}); }) ==
        has("no pair ran in both"));
}

TEST_CASE("an unfinished fabric opens, with both ends' reasons and a rank that never answered") {
  const std::string whole(fabric_document);
  for (const std::string status : {"running", "interrupted"}) {
    const saved_result part =
        parsed(replaced(whole, R"("status":"failed)", R"("status":")" + status));
    CHECK(!part.finished);
    CHECK(compare_results(parsed(whole), part, {}).incomplete);
  }
  CHECK(parsed(replaced(whole, R"("again")", R"("server_error":"port down","again")"))
            .fabric->pairs.at(1)
            .errors() == "timed out. The server: port down");
  CHECK(parsed(replaced(whole, R"("host":"c")", R"("host":"")")).fabric->ranks.size() == 3);
}

TEST_CASE("the account of a fabric is short, and names the hosts that matter") {
  const saved_fabric older = healthy_fabric(32);
  saved_fabric newer = older;
  scale_rank(newer, 7, 0.5);
  newer.ranks[7].about.back().second = "21\x1b";
  pair_in(newer, 3, 4).values.clear();
  newer.ranks[31].about[0].second = "spare";
  const std::string text = between_fabrics(older, newer).text;
  CHECK(text == has("firmware: 20 -> 21?  [ node7 ]"));
  CHECK(text == has("Only in OLD:\n  node31 mlx5_0:1 (rank 31)\n\nOnly in NEW:\n  spare"));
  CHECK(text == has("NEW            992        1      50.00      50.00      100.0"));
  CHECK(text == has("the worst 20 of 61 pairs"));
  CHECK(text == has("Pair\n      100.0      FAILS"));
  CHECK(text == has("in common:\n  node7: in 60 of the 61 pairs\n\n"));
  CHECK(support::lines(text).size() < 55);
}

TEST_CASE("a noisy fabric seldom alarms, and its real faults are found") {
  const auto all_slower = [](saved_fabric& fabric) {
    for (saved_pair& pair : fabric.pairs) pair.values[0] *= 0.9;
  };
  const auto one_pair_slower = [](saved_fabric& fabric) { fabric.pairs[0].values[0] *= 0.6; };
  const auto one_rank_slower = [](saved_fabric& fabric) { scale_rank(fabric, 0, 0.8); };
  for (const rank_number ranks : {4U, 16U, 64U}) {
    CAPTURE(ranks);
    CHECK(share_of_reruns(
              "No change", ranks, [](saved_fabric&) {}, &fabric_verdict::regressed) <= 0.1);
    CHECK(share_of_reruns("All 10% worse", ranks, all_slower, &fabric_verdict::whole_regressed) >=
          0.7);
    CHECK(share_of_reruns("A pair 40% worse", ranks, one_pair_slower, blames_first_pair) >= 0.9);
    CHECK(share_of_reruns("A rank 20% worse", ranks, one_rank_slower, blames_first_pair) >= 0.9);
  }
}
