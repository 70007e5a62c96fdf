// Suite files: what their matrices expand to, and each way to get one wrong.

#include <filesystem>

#include "suite/lasting.hpp"

using namespace programs;

namespace {

std::string listed(const std::string& text, const std::string& flags = "") {
  const finished done = run(suite_on_disk(text).line("--list " + flags));
  CHECK(done.err.empty());
  return done.out;
}

/// A row that would leave a trace comes first, where it is not `alone`, so lines count from 3.
void check_mistake(const std::string& text, int line, const std::string& says, bool alone = false) {
  const scratch_folder traces;
  const suite_on_disk file(
      alone ? text : "[[test]]\ncommand = ['touch', '" + (traces / "ran") + "']\n" + text);
  const finished done = run(soft() + file.line());
  INFO(text.substr(0, 200));
  CHECK(done.exit_code == 2);
  CHECK(done.out.empty());
  CHECK(lines(done.err).size() == 1);
  CHECK(done.err == has(line != 0 ? "mine.toml:" + std::to_string(line) + ": " : "mine.toml: "));
  CHECK(done.err == has(says));
  CHECK_FALSE(std::filesystem::exists(traces / "ran"));
}

}  // namespace

TEST_SUITE_BEGIN("suites");

TEST_CASE("mistakes in steps, needs and variables are found before anything runs") {
  const std::string test = "[[test]]\nname = 'b'\ncommand = ['true']\n";
  check_mistake(test + "on = 'peer'", 6, "unknown host 'peer'");
  check_mistake(test + "needs = 'tuoch'", 6, "matches no earlier test; the nearest is 'touch'");
  check_mistake(test + "needs = 'b'", 6, "matches no earlier test");
  check_mistake(test + "helper = { command = ['true'] }", 6, "needs a 'ready_text' or a");
  check_mistake(test + "helper = ['rping', '-s']", 6, "must be a table");
  check_mistake(test + "setup = 'mount /mnt'", 6, "must be a list of words");
  check_mistake(test + "setup = [['a'], ['b']]", 6, "as tables");
  check_mistake(test + "teardown = { on = 'server' }", 6, "needs a 'command'");
  check_mistake(test + "teardown = { name = 'b', command = ['true'] }", 6,
                "two rows are named 'b'");
  check_mistake(test + "teardown = ['{sever_ip}']", 6, "the nearest is {server_ip}");
  check_mistake(test + "each_device = true\non = 'server'", 7, "'each_device'");
  check_mistake("[[test]]\nprogram = 'ib_read_bw'\non = 'server'", 5, "not for a benchmark");
  check_mistake("[variables]\nip = 1", 4, "is a built-in placeholder");
  check_mistake("[variables]\nLarge = 1", 4, "cannot be a placeholder");
  check_mistake("[scripts]\na = '''" + std::string(65001, '\n') + "x'''", 4, "longer than 65000");
  std::string steps;
  for (int i = 0; i < 17; ++i) steps += "{ command = ['true'] },";
  check_mistake(test + "setup = [" + steps + "]", 6, "over 16 commands");
}

TEST_CASE("lists make a matrix, in the file's order, and rows are named for what differs") {
  CHECK(listed(R"(
    [[test]]
    program = ["ib_send_bw", "ib_write_bw"]
    options = { size = [8, "4K"], connection = "UC", bidirectional = false }
    [[test]]
    program = "ib_read_lat"
    options = { rdma_cm = [true, false] }
    [[test]]
    name = "{tool} on {device}"
    command = ["{tool}", "{host}", "${HOME}", "{ print }", "{{host}}", 5]
    matrix = { tool = ["a", "b"] })",
               "node2 -p 7 -d mlx5_1") ==
        "ib_send_bw UC size=8\n    ib_send_bw --ib-dev=mlx5_1 --size=8 --connection=UC --port=7 "
        "node2\n"
        "ib_send_bw UC size=4K\n    ib_send_bw --ib-dev=mlx5_1 --size=4K --connection=UC --port=7 "
        "node2\n"
        "ib_write_bw UC size=8\n    ib_write_bw --ib-dev=mlx5_1 --size=8 --connection=UC --port=7 "
        "node2\n"
        "ib_write_bw UC size=4K\n    ib_write_bw --ib-dev=mlx5_1 --size=4K --connection=UC "
        "--port=7 node2\n"
        "ib_read_lat RC rdma_cm\n    ib_read_lat --ib-dev=mlx5_1 --rdma_cm --port=7 "
        "--control_by_tcp node2\n"
        "ib_read_lat RC\n    ib_read_lat --ib-dev=mlx5_1 --port=7 node2\n"
        "a on mlx5_1\n    a node2 '${HOME}' '{ print }' '{host}' 5\n"
        "b on mlx5_1\n    b node2 '${HOME}' '{ print }' '{host}' 5\n");
}

TEST_CASE("`exclude` leaves out a combination that has all the keys of one entry") {
  const std::string test = R"(
    [[test]]
    name = "{name}!"
    program = ["ib_send_lat", "ib_read_lat"]
    options = { connection = ["RC", "UD"], events = [false, true] })";
  const std::vector<std::string> rows = lines(listed(
      R"(exclude = [{ connection = "UD", program = "ib_read_lat" }, { events = true, connection = ["UC", "RC"] }])" +
      test));
  std::vector<std::string> names;
  for (std::size_t i = 0; i < rows.size(); i += 2) names.push_back(rows[i]);
  CHECK(names == std::vector<std::string>{"ib_send_lat RC!", "ib_send_lat UD!",
                                          "ib_send_lat UD events!", "ib_read_lat RC!"});
  check_mistake("exclude = [{ conection = 'UD' }]\n[[test]]\nprogram = 'ib_send_lat'", 1,
                "matches no test", true);
}

TEST_CASE("`refused_with` skips only the refusal that it names") {
  const side done = suite_on_disk(R"([[test]]
program = "ib_send_lat"
options = { connection = "UD", inline_size = [24, 0], size = [24, "8K"], iters = 5 }
skip_if = { refused_with = "*-I 24 is more than *" })")
                        .run("--loopback", soft("--profile qib"));
  std::vector<int> statuses;
  for (const json& row : done.rows()) statuses.push_back(row["status"]);
  CHECK(statuses == std::vector{77, 2, 0, 2});
}

TEST_CASE("`compare` needs an option that varies, and one message size") {
  const std::string test = "[[test]]\nprogram = 'ib_send_lat'\ncompare = 'iters'\n";
  check_mistake(test + "options = { iters = 5 }", 5, "has a list of values");
  check_mistake(test + "options = { iters = [5, 6], all = true }", 5, "one message size");
}

TEST_CASE("the suite's GPU flags reach the benchmarks that leave their memory open") {
  const std::string tests = R"(
    [[test]]
    name = "open"
    program = "ib_send_lat"
    [[test]]
    name = "own"
    program = "ib_send_lat"
    options = { use_rocm = 1, peer_memory = "rocm:2" }
    [[test]]
    program = "ib_send_lat"
    options = { memory = ["host", "gpu"] }
    [[test]]
    program = "info")";
  const auto commands = [&](const std::string& flags) {
    const std::vector<std::string> rows = lines(listed(tests, flags));
    std::string found;
    for (std::size_t i = 1; i < rows.size(); i += 2) found += rows[i].substr(4) + '\n';
    return found;
  };
  CHECK(commands("--use_cuda 3 --use_cuda_dmabuf --peer_memory cuda:auto b") ==
        "ib_send_lat --use_cuda=3 --use_cuda_dmabuf --peer_memory=cuda:auto b\n"
        "ib_send_lat --use_rocm=1 --peer_memory=rocm:2 b\n"
        "ib_send_lat --peer_memory=host b\n"
        "ib_send_lat --use_cuda=3 --use_cuda_dmabuf --peer_memory=cuda:auto b\n"
        "verbench info --expect-rate=0.001\n");
  CHECK(commands("--loopback") ==
        has("ib_send_lat --loopback\n"
            "ib_send_lat '--use_{vendor}=auto' --peer_memory=host --loopback\n"));
  check_refused("verbench suite mpi --loopback --use_cuda=0", "--use_cuda=0 would apply to no test",
                "benchmarks");
  check_refused("verbench suite quick --loopback --use_cuda_dmabuf", "--use_cuda_dmabuf",
                "--use_cuda");
  check_refused("verbench suite quick --loopback --peer_memory gpu", "names no memory", "cuda:GPU");
}

TEST_CASE("`memory` and the limits on a ratio are checked") {
  const std::string test = "[[test]]\nprogram = 'ib_write_bw'\n";
  check_mistake(test + "options = { memory = 'cuda' }", 5, "unknown memory 'cuda'");
  check_mistake(test + "options = { memory = 'host', use_cuda = 0 }", 5, "names a GPU");
  check_mistake(test + "limits = { gbps = { min_ratio = 0.5 } }", 5, "needs 'compare'");
  check_mistake(test + "limits = { gbps = { min_ratio = 0.5, min = 1 } }", 5, "list of two limits");
}

TEST_CASE(
    "a ratio refers to the first row that is compared, and is missed if that row has no figure") {
  const side done = suite_on_disk(R"([[test]]
program = "ib_write_bw"
compare = "rate_limit"
options = { rate_limit = [0.01, 1, 0.0001], size = 1000, iters = 5 }
limits = { gbps = { min_ratio = 0.1 } }
[[test]]
program = "ib_send_lat"
compare = "size"
options = { connection = "UD", size = ["1M", 8], iters = 5 }
limits = { median_us = { max_ratio = 1000 } })")
                        .run();
  std::vector<int> statuses;
  for (const json& row : done.rows()) statuses.push_back(row["status"]);
  CHECK(statuses == std::vector{0, 0, 3, 2, 3});
  CHECK(done.rows().at(2)["runs"].size() == 1);
  CHECK(done.out == has("of 'ib_write_bw RC rate_limit=0.01', below its min_ratio of 0.1"));
  CHECK(done.out ==
        has("'ib_send_lat UD size=1M' gave no median_us, so the ratio cannot be checked"));
}

TEST_CASE("a built-in suite is such a file, however it is saved") {
  const std::string text = run(ours("verbench suite perftest --print")).out;
  const std::string rows = run(ours("verbench suite perftest --list")).out;
  CHECK(lines(rows).size() == 40);
  std::string windows;
  for (const std::string& line : lines(text)) windows += line + " \t\r\n";
  for (const std::string& saved :
       {text, windows, "\xef\xbb\xbf" + windows, text.substr(0, text.size() - 1)})
    CHECK(listed(saved) == rows);

  const std::string pasted =
      lines(listed(R"(test = [{ command = ["printf", "%s|", "a b", "", "it's\n$HOME \\ µ"] }])"))
          .at(1);
  CHECK(run({"bash", "-c", pasted}).out == "a b||it's\n$HOME \\ µ|");

  const std::string script = "[[test]]\ncommand = ['sh', '-c', '''\na\nb''']\n";
  CHECK(listed("[[test]]\r\ncommand = ['sh', '-c', '''\r\na\r\nb''']\r\n") == listed(script));
  check_mistake(std::string("\xff\xfe[\0[\0t\0", 8), 1, "saved as UTF-8", true);
  check_mistake("# caf\xe9\n", 3, "saved as UTF-8");
  check_mistake("[[test]]\nprogram = \xe2\x80\x9cinfo\xe2\x80\x9d", 4, "TOML");
  check_mistake("[[test]]\rprogram = 'info'\r", 1, "TOML", true);
}

TEST_CASE("a mistake names the file, the line and the nearest valid word, and nothing runs") {
  const std::string test = "[[test]]\nprogram = 'ib_write_bw'\n";
  check_mistake("timout = 5", 3, "unknown key 'timout'; the nearest is 'timeout'");
  check_mistake("[[tests]]", 3, "the nearest is 'test'");
  check_mistake("[[test]]\nprogram = 'ib_wirte_bw'", 4, "the nearest is 'ib_write_bw'");
  check_mistake(test + "[test.options]\nsize = 8\niterations = 5", 7, "the nearest is 'iters'");
  check_mistake(test + "options = { tx_depth = 5 }", 5, "the nearest is 'tx-depth'");
  check_mistake(test + "limits = { gbs = { min = 1 } }", 5, "the nearest is 'gbps'");
  check_mistake(test + "limits = { gbps = { minimum = 1 } }", 5, "the nearest is 'min'");
  check_mistake(test + "skip_if = { network = 'roce' }", 5, "the nearest is 'RoCE'");
  check_mistake("[[test]]\ncommand = ['ping', '{devcie}']", 4, "the nearest is {device}");
  check_mistake("[[known_issue]]\ntest = '*'\nreason = 'x'\nkernal = '6'", 6,
                "the nearest is 'kernel'");
}

TEST_CASE("a value that cannot work is refused at its line") {
  const std::string test = "[[test]]\nprogram = 'ib_read_bw'\n";
  check_mistake(test + "[test.options]\nsize = 8\nconnection = [\n'RC',\n'UD']", 9,
                "-c UD cannot run a read");
  check_mistake(test + "[test.options]\nsize = 'big'\nqp = 2", 6, "'big' is not a size");
  check_mistake(test + "options = { json = 'x' }", 5, "not for a suite file to set");
  check_mistake(test + "options = { all = 1 }", 5, "'all' must be true or false");
  check_mistake(test + "options = { size = [] }", 5, "an empty list");
  check_mistake(test + "timeout = 0", 5, "from 1 to");
  check_mistake(test + "limits = { p99_us = { max = 1 } }", 5, "no figure of a bandwidth test");
  check_mistake(test + "limits = { gbps = 90 }", 5, "{ min = 1 }");
  check_mistake(test + "limits = { gbps = { min = nan } }", 5, "a number from 0 up");
  check_mistake(test + "limits = { share_of_line_rate = { min = 90 } }", 5, "0.9 for 90%");
  check_mistake(test + "limits = { share_of_line_rate = { max = 90 } }", 5, "0.9 for 90%");
  check_mistake(test + "options = { size = 8 }\nlimits = { gbps = { min = 1, size = 16 } }", 6,
                "does not measure");
  check_mistake(test + "options = { s = 4 }", 5, "write 'size'");
  check_mistake(test + "options = { ib-dev = '{device}' }", 5, "options have no placeholders");
  check_mistake("[[known_issue]]\ntest = '*'\nreason = 'x'\nnetwork = 'infiniband'", 6,
                "'InfiniBand'");
  check_mistake(test + test, 5, "two rows are named 'ib_read_bw RC'");
  check_mistake(test + "command = ['true']", 3, "either 'program' or 'command'");
  check_mistake("[[test]]\ncommand = 'ping -c 1'", 4, "no shell reads it");
  check_mistake("[[known_issue]]\ntest = '*'", 3, "needs a 'test' and a 'reason'");
  check_mistake("# Nothing.\n", 1, "has no tests", true);
}

TEST_CASE("size, nesting and the matrix have limits") {
  check_mistake(std::string(1 << 20, '\n'), 0, "at most 1048576 bytes");
  check_mistake("a = " + std::string(50, '[') + std::string(50, ']'), 3, "nested value depth of 8");
  std::string dotted;
  for (int i = 0; i < 100'000; ++i) dotted += "a.";
  check_mistake(dotted + "a = 1", 3, "a line has at most 1000 bytes");
  std::string matrix = "[[test]]\ncommand = ['true']\n[test.matrix]\n";
  for (char name = 'a'; name <= 'z'; ++name)
    matrix += name + std::string(" = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n");
  check_mistake(matrix, 3, "limit of 1000 rows");
  CHECK(lines(listed(matrix.substr(0, matrix.find("d = [0")))).size() == 2000);
  check_refused("verbench suite /dev/zero --loopback", "/dev/zero", "at most 1048576 bytes");
}

TEST_CASE("the command line of a suite is checked") {
  check_refused("verbench suite quik --loopback", "'quik' cannot be read",
                "quick, sanity, perftest");
  check_refused("verbench suite quick", "needs a server", "--loopback");
  check_refused("verbench suite quick node2 --loopback", "--loopback", "a host");
  check_refused("verbench suite quick --list -p 5", "-p", "a host");
  check_refused("verbench suite quick --loopback --repeat 0", "--repeat 0", "1 to 100");
  check_refused("verbench suite quick --loopback --tolerance 5", "comparing", "--baseline");
  check_refused("verbench suite quick --loopback --baseline absent.json", "absent.json",
                "No such file");
  check_refused("verbench suite quick --loopback --baseline a --json ./a", "--json would overwrite",
                "--baseline");
  check_refused("verbench suite quick --loopback --junit /absent/a", "--junit cannot write",
                "folder");
}

TEST_SUITE_END();
