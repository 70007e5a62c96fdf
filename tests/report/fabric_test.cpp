// The report of a fabric.

#include <algorithm>
#include <string>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "compare/made_up_fabric.hpp"
#include "page.hpp"
#include "report/formats.hpp"
#include "support/text.hpp"

using namespace made_up;
using namespace reading;
using support::has;
using verbench::tools::results::outlier_kind;
using verbench::tools::results::run_status;

namespace {

page page_of(const saved_fabric& fabric) { return page({as_result(fabric)}); }

/// The classes of the shapes that lie where a row's label and a column's meet.
texts shapes_at(const page& report, const std::string& row, const std::string& column) {
  const std::string y = report.text(fmt::format("//text[@class='row'][.='{}']/@y", row));
  const std::string place =
      report.text(fmt::format("//text[@class='column'][.='{}']/@transform", column));
  const double x = std::stod(place.substr(place.find('(') + 1));
  return report.each(fmt::format(
      "//rect[@x < {0} and {0} < @x + @width and @y < {1} and {1} < @y + @height]/@class", x, y));
}

texts shapes_at(const page& report, int from, int to) {
  return shapes_at(report, fmt::format("node{0} · {0}", from), fmt::format("node{0} · {0}", to));
}

}  // namespace

TEST_CASE("the heat map has clients down and servers across, and a shade for each state") {
  saved_fabric fabric = healthy_fabric(4);
  pair_in(fabric, 0, 1).values = {80};
  pair_in(fabric, 0, 2).values = {70};
  pair_in(fabric, 0, 3).values = {30};
  pair_in(fabric, 1, 2) = {1, 2, {}, {}, "timed out"};
  pair_in(fabric, 1, 3) = {1, 3, {30}, 99};
  fabric.pairs.pop_back();
  fabric.outliers = {{outlier_kind::direction, {0, 3}, false, "Slow."}};
  const page report = page_of(fabric);
  CHECK(shapes_at(report, 0, 0) == texts{"none"});
  CHECK(shapes_at(report, 0, 1) == texts{"warm"});
  CHECK(shapes_at(report, 0, 2) == texts{"hot"});
  CHECK(shapes_at(report, 0, 3) == texts{"burning", "mark"});
  CHECK(shapes_at(report, 3, 0) == texts{"calm"});
  CHECK(shapes_at(report, 1, 2) == texts{"failed"});
  CHECK(shapes_at(report, 1, 3) == texts{"calm"});
  CHECK(shapes_at(report, 3, 2) == texts{"unmeasured"});
  CHECK(report.text("//rect[@class='failed']") ==
        "node1 mlx5_0:1 (rank 1) → node2 mlx5_0:1 (rank 2): failed. timed out");
  CHECK(report.text("//li[i/@class='hot']") == "Below 75.0, past the tolerance of 25%");
  CHECK(report.each("//section[@id='pairs']//tr[position() < 4]/td[3]//text()") ==
        texts{"Failed", "30.0", "70.0"});
}

TEST_CASE("a symmetric pair fills both of its cells, and a latency is bad when it is high") {
  saved_fabric fabric = healthy_latencies(3);
  pair_in(fabric, 0, 1).values = {130};
  pair_in(fabric, 0, 2).values = {30};
  const page report = page_of(fabric);
  CHECK(shapes_at(report, 0, 1) == texts{"hot"});
  CHECK(shapes_at(report, 1, 0) == texts{"hot"});
  CHECK(shapes_at(report, 2, 0) == texts{"calm"});
}

TEST_CASE("a healthy cluster is calm, with its noise and its slower pairs within hosts") {
  saved_fabric fabric = healthy_fabric(8);
  for (rank_number rank = 0; rank < 8; rank += 2) fabric.ranks[rank + 1] = fabric.ranks[rank];
  for (saved_pair& pair : fabric.pairs)
    pair.values = {(pair.from / 2 == pair.to / 2 ? 50.0 : 97.0) + (pair.to % 4)};
  SUBCASE("against the run's reference") {}
  SUBCASE("with none") { fabric.reference.reset(); }
  const page report = page_of(fabric);
  CHECK(report.count("//rect[@class='calm']") == 56);
  CHECK(report.text("//div[contains(@class, 'verdict')]") ==
        "PASS 8 ranks on 4 hosts: 56 pairs, no outlier\n");
}

TEST_CASE("one bad pair and one bad host show among 1,024 ranks") {
  saved_fabric fabric = healthy_fabric(2);
  fabric.ranks.resize(1024, fabric.ranks[0]);
  for (rank_number rank = 0; rank < 1024; ++rank)
    fabric.ranks[rank].about[0].second = fmt::format("node{}", rank);
  // The whole of one cell.
  for (rank_number at = 0; at < 64; ++at)
    fabric.pairs.push_back({512 + (at / 8), 96 + (at % 8), {100}});
  pair_in(fabric, 515, 99).values = {60};
  fabric.outliers = {{outlier_kind::host, {779}, false, "Slow."}};
  const page report = page_of(fabric);
  CHECK(shapes_at(report, 512, 96) == texts{"hot"});
  CHECK(report.text("//rect[@class='hot']") == has("(rank 515) → node99"));
  CHECK(std::stoi(report.text("//rect[@class='hot']/@width")) >= 7);
  CHECK(report.text("//text[@class='row marked']") == "node779 · 779 ►");
  CHECK(report.html().size() < 100'000);
}

TEST_CASE("a fabric's verdict has its outliers, and long lists are cut") {
  saved_fabric fabric = healthy_fabric(3);
  fabric.status = run_status::missed_limit;
  fabric.outliers = {{outlier_kind::link, {0, 1}, false, "A bad link."}};
  CHECK(page_of(fabric).text("//div[contains(@class, 'verdict')]") ==
        "FAIL 3 ranks on 3 hosts: 6 pairs, 1 outlier\nA bad link.\n");
  CHECK(page_of(fabric).count("//rect[@class='mark']") == 2);
  fabric.outliers.resize(203, fabric.outliers[0]);
  CHECK(page_of(fabric).text("//section[@id='outliers']//tbody/tr[last()]") == "and 3 others");
  CHECK(verbench::tools::report::fabric_markdown_report(as_result(healthy_fabric(33))) ==
        has("The worst 1,000 of 1,056 pairs."));
}

TEST_CASE("a fabric in which nothing ran says why") {
  saved_fabric fabric = healthy_fabric(1);
  fabric.status = run_status::unsupported;
  fabric.ranks[0].problem = "no RDMA device";
  saved_result saved = as_result(fabric);
  saved.problem = "no rank has a device";
  const page report({saved});
  CHECK(report.text("//div[contains(@class, 'verdict')]") ==
        "SKIP 1 rank on 1 host: 0 pairs\nThe run ended with: no rank has a device.\n");
  CHECK(report.each("//section/@id") == texts{"absent"});
}

TEST_CASE("ranks are grouped by environment, whichever device each has") {
  saved_fabric fabric = healthy_fabric(4);
  fabric.ranks[0].about.back().second = "19";
  fabric.ranks[3].about[1].second = "mlx5_1";
  for (auto& rank : fabric.ranks) rank.about.emplace_back("kernel", "6.1");
  const page report = page_of(fabric);
  CHECK(report.each("//section[@id='ranks']//td//text()") ==
        texts{"3", "node1, node2, node3", "mlx5_0, mlx5_1", "20", "1", "node0", "mlx5_0", "19",
              "Kernel", "6.1"});
  CHECK(report.each("//span[@class='differs']/text()") == texts{"19"});
}

TEST_CASE("a fabric's names stay text in every form") {
  const std::string name = "=<b>|\x1b";
  saved_fabric fabric = healthy_fabric(2);
  fabric.ranks[0].about = {{"host", name}, {"device", name}, {name, name}};
  fabric.test = fabric.pattern = fabric.mpi = fabric.pairs[0].error = name;
  fabric.outliers = {{outlier_kind::host, {0}, false, name}};
  const std::string html = page_of(fabric).html();
  CHECK(html == has("=&lt;b&gt;|\uFFFD · 0"));
  CHECK(html != has("=<b>"));
  CHECK(verbench::tools::report::fabric_markdown_report(as_result(fabric)) != has("<b>"));
  CHECK(verbench::tools::report::fabric_csv_report(as_result(fabric)) != has(",="));
}
