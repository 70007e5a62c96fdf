// The topology file and the pairs file, as people write and save them.

#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include "mpi/rails/made_up_cluster.hpp"
#include "support/text.hpp"

namespace rails_tests {
namespace {

/// gpu001 to gpu004, with two rails.
const std::vector<fabric::member> four_hosts =
    cluster{.leaves = 2, .hosts_per_leaf = 2, .rails = 2}.members();

/// What `read` returns, or its usage error.
std::string outcome_of(const std::function<std::string()>& read) {
  try {
    return read();
  } catch (const verbench::error& problem) {
    CHECK(problem.kind() == verbench::failure::bad_usage);
    return problem.what();
  }
}

/// Each host's leaf, and its distance from the first host.
std::string read_topology(const std::string& text) {
  return outcome_of([&] {
    const fabric::layout places(
        four_hosts, fabric::topology({"F", text}).tree_of(fabric::host_names(four_hosts)));
    std::string found = places.leaf_name(0);
    for (const rank each : {2U, 4U, 6U})
      found +=
          fmt::format(", {} {}", places.leaf_name(each), places.distance_of({0, each}).switches);
    return found;
  });
}

std::string read_pairs(const std::string& text) {
  return outcome_of([&] {
    strings found;
    for (const auto& [pair, distance] : fabric::pairs_file({"F", text}).pairs_of(four_hosts))
      found.push_back(fmt::format("{}-{}{}", pair.from, pair.to, distance));
    return fmt::format("{}", fmt::join(found, " "));
  });
}

using samples = std::vector<std::pair<std::string, std::string>>;

}  // namespace

TEST_SUITE_BEGIN("rails-scan");

TEST_CASE("host lists expand as Slurm's do") {
  fabric::text_file file("F", "");
  CHECK(file.expand(1, "a[0-2,12],b7") == strings{"a0", "a1", "a2", "a12", "b7"});
  CHECK(file.expand(1, "n[098-101]") == strings{"n098", "n099", "n100", "n101"});
  CHECK(file.expand(1, "r[1-2]n[9-10]-ib") ==
        strings{"r1n9-ib", "r1n10-ib", "r2n9-ib", "r2n10-ib"});
}

TEST_CASE("a topology gives the same result however it was saved") {
  const strings files{
      "SwitchName=a Nodes=gpu[001-002]\nSwitchName=b Nodes=gpu[003-999]\nSwitchName=s "
      "Switches=a,b\n",
      "# made by hand\r\n\r\nswitchname=s SWITCHES=a,b LinkSpeed=400 # top\r\n"
      "\tSwitchName=a\tNodes=GPU001,gpu002,  \r\nSwitchName=b Nodes=\"gpu[003, 004]\"",
      "SwitchName = a Nodes = gpu001, gpu002\rSwitchName=b\xc2\xa0Nodes=gpu003.example.com,\\\r"
      "   gpu004.example.com\rSwitchName=s Switches=a,b\r",
      "SwitchName=a Level=0 LinkSpeed=1 Nodes=gpu[001-002]\n"
      "SwitchName=b Level=0 LinkSpeed=1 Nodes=gpu[003-004]\n"
      "SwitchName=s Level=1 LinkSpeed=1 Nodes=gpu[001-004] Switches=a,b\n"};
  for (const std::string& text : files) CHECK(read_topology(text) == "a, a 1, b 3, b 3");
}

TEST_CASE("three tiers, blocks, and a leaf for each rail") {
  CHECK(read_topology("SwitchName=a Nodes=gpu[001-002]\nSwitchName=b Nodes=gpu003\n"
                      "SwitchName=c Nodes=gpu004\nSwitchName=p1 Switches=a,b\n"
                      "SwitchName=p2 Switches=c\nSwitchName=core Switches=p[1-2]\n") ==
        "a, a 1, b 3, c 5");
  CHECK(read_topology("BlockName=a Nodes=gpu[001-002]\nBlockName=b Nodes=gpu[003-004]\n"
                      "BlockSizes=2,4\n") == "a, a 1, b 255, b 255");
  CHECK(read_topology("SwitchName=r0 Nodes=gpu[001-004]\nSwitchName=r1 Nodes=gpu[001-004]\n") ==
        "r0+r1, r0+r1 1, r0+r1 1, r0+r1 1");
}

TEST_CASE("empty switches and blocks, and scontrol's groups of blocks, play no part") {
  CHECK(read_topology("SwitchName=a Nodes=gpu[001-004]\nSwitchName=b Nodes=\n") ==
        "a, a 1, a 1, a 1");
  CHECK(read_topology("BlockName=a Nodes=gpu[001-004]\nBlockName=b\n"
                      "AggregatedBlock=a,b BlockIndex=2 Nodes=gpu[001-004]\n") ==
        "a, a 1, a 1, a 1");
}

TEST_CASE("a host is found by its Slurm name, unless other hosts claim that too") {
  const fabric::topology file({"F", "SwitchName=a Nodes=n1,ip-1\nSwitchName=b Nodes=n2,ip-2\n"});
  CHECK(file.tree_of(strings{"x", "y"}, strings{"n1", "n2"}).leaves.at(1).name == "b");
  CHECK(file.tree_of(strings{"ip-1", "ip-2"}, strings{"n1", "n1"}).leaves.at(1).name == "b");
  CHECK(file.tree_of(strings{"ip-2"}, strings{""}).leaves.at(0).name == "b");
}

TEST_CASE("a mistake in a topology is named with its line") {
  const std::string leaf = "SwitchName=a Nodes=gpu[001-004]\n";
  const samples mistakes{
      {"", "F: it names no switch"},
      {std::string("S\0w\0", 4), "F: it has NUL bytes"},
      {std::string(17 << 20, '#'), "F: it is larger than the limit of 16 MiB"},
      {"SwitchName=a Nodes=gpu[001-002]",
       "F: no Nodes list has the job's host 'gpu003', or 1 more"},
      {leaf + "\r\nSwitchName=s Switches=a,b", "F, line 3: no line defines the switch 'b'"},
      {leaf + "SwitchName=s Switches=s",
       "F, line 2: the switches form a cycle: 's' is below itself"},
      {leaf + "SwitchName=top Switches=x\nSwitchName=x Switches=a,y\nSwitchName=y Switches=x",
       "F, line 3: the switches form a cycle: 'x'"},
      {leaf + leaf, "F, line 2: 'a' is already defined on line 1"},
      {"SwitchName=a Node=gpu1", "F, line 1: the key 'Node' is not known; the nearest is Nodes"},
      {"SwitchName=a Nodes=x Switches=y", "F, line 1: 'a' needs either Nodes or Switches"},
      {"SwitchName=a Nodes=x Nodes=y", "F, line 1: Nodes is given twice"},
      {"SwitchName= Nodes=x", "F, line 1: SwitchName has no value"},
      {"RingName=r Nodes=x", "F, line 1: rings are not supported"},
      {"Nodes=x", "F, line 1: a line needs either SwitchName or BlockName"},
      {"- topology: a\n  tree:", "F, line 1: '-' is not KEY=VALUE"},
      {"SwitchName=a Nodes=gpu[1-4", "F, line 1: a [ is not closed"},
      {"SwitchName=a Nodes=gpu1-4]", "F, line 1: the brackets of 'gpu1-4]' do not match"},
      {"SwitchName=a Nodes=gpu[4-1]", "F, line 1: '4-1' is not a number or a rising range"},
      {"SwitchName=a Nodes=gpu[]", "F, line 1: '' is not a number"},
      {"SwitchName=a Nodes=" + std::string(300, 'x'), "F, line 1: 'xxx"},
      {leaf + "SwitchName=b Nodes=n[0-4294967295]",
       "F, line 2: the file's lists expand to more than the limit of 1000000 names"},
      {"SwitchName=b Nodes=n[1-9999]c[1-9999]", "F, line 1: the file's lists expand to more"}};
  for (const auto& [text, message] : mistakes)
    CHECK(read_topology(text).substr(0, message.size()) == message);
}

TEST_CASE("a pairs file gives the same result however it was saved") {
  const strings files{
      "gpu001 gpu002 near\ngpu001:mlx5_1 gpu003:mlx5_0:1\n",
      "From,To,Distance\r\n\"gpu001\",\"gpu002\",Near\r\n,,\r\ngpu001:mlx5_1,gpu003:mlx5_0,",
      "# pairs\nGPU002.example.com; gpu001; near\ngpu001\tgpu002\tnear # again\n4 1\n"};
  for (const std::string& text : files) CHECK(read_pairs(text) == "0-2near 1-3near 1-4");
  CHECK(read_pairs("sep=;\nDistance;Server;Note;Client\nfar;gpu003;new;gpu001") == "0-4far 1-5far");
  CHECK(read_pairs("gpu[001,002]:mlx5_1 gpu[003-004]") == "1-5 3-7");
}

TEST_CASE("a mistake in a pairs file is named with its line") {
  const samples mistakes{
      {"# none\n", "F: it lists no pair"},
      {"gpu001 gpu002\n\ngpu003\n", "F, line 3: it has 1 field, not 2 or 3"},
      {"gpu001 gpu002\ngpu001 gpu009", "F, line 2: the job has no rank on the host 'gpu009'"},
      {"gpu001:mlx5_7 gpu002", "F, line 1: no rank on 'gpu001' uses 'mlx5_7'"},
      {"gpu001 gpu001", "F, line 1: 'gpu001' and 'gpu001' are the same"},
      {"0 8", "F, line 1: there is no rank 8 among 8"},
      {"gpu[001-002] gpu003", "F, line 1: the two lists differ in length: 2 and 1"},
      {"gpu001 gpu002 a\ngpu002 gpu001 b", "F, line 2: line 1 gives this pair another distance"},
      {"\"gpu001 gpu002", "F, line 1: a quotation mark is not closed"}};
  for (const auto& [text, message] : mistakes)
    CHECK(read_pairs(text).substr(0, message.size()) == message);
}

TEST_SUITE_END();

}  // namespace rails_tests
