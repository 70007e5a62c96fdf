// verbench tune on the embedded device. A busy host only slows runs down, so these tests rely on
// upper bounds of rates, and on gains of several times.

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>

#include <fmt/format.h>

#include "programs/pair.hpp"

using namespace programs;

namespace {

command tune_on(const std::string& profile, const std::string& flags) {
  return soft("--profile " + profile) + ours("verbench tune " + flags);
}

/// What follows a label in the output.
std::string under(const std::string& label, const std::string& out) {
  for (const std::string& line : lines(out)) {
    if (line.starts_with(label + ": "))
      return line.substr(line.find_first_not_of(' ', label.size() + 1));
  }
  return "";
}

/// The lines of the table of candidates, each split into its words.
std::vector<command> candidates_in(const std::string& out) {
  std::vector<command> found;
  for (const std::string& line : lines(out)) {
    if (line.starts_with(' ') && contains(line, " ibv_")) found.push_back(words(line));
  }
  return found;
}

struct far_side {
  std::string port = free_port();
  process server;

  explicit far_side(const std::string& profile, const std::string& flags = "")
      : server(tune_on(profile, flags + " -p " + port)) {
    server.await_output("Waiting for");
  }
  [[nodiscard]] std::string address() const { return " 127.0.0.1 -p " + port; }
};

/// Two sides in the middle of a long search.
struct busy_tuners {
  far_side far;
  process client;

  explicit busy_tuners(const std::string& flags = "")
      : far("costly"), client(tune_on("costly", "--goal rate " + flags + far.address())) {
    client.await_output("Mpps");
  }
};

/// The compiler of this build, with its paths and standard.
command compiler_of_build() {
  for (const json& entry : read_json(TOOLS_DIR "/../compile_commands.json")) {
    if (!entry.at("file").get<std::string>().ends_with("compile/illegal.cpp")) continue;
    const std::string line = entry.at("command");
    return {"sh", "-c",
            R"(cd "$1" && )" + line.substr(0, line.find(" -MD ")) + R"( -fsyntax-only "$2")", "sh",
            entry.at("directory")};
  }
  return {"false"};
}

void check_type_compiles(const std::string& out) {
  const scratch_folder folder;
  std::ofstream(folder / "tuned.cpp")
      << "#include <verbench/exchange/tcp.hpp>\n#include <verbench/benchmark.hpp>\n"
      << "using tuned = " << under("Type", out)
      << ";\nstatic_assert(sizeof(tuned) != 0);\nconst auto given = " << under("Options", out)
      << ";\n";
  const finished compiled = run(compiler_of_build() + command{folder / "tuned.cpp"});
  INFO(compiled.err);
  CHECK(compiled.exit_code == 0);
}

/// Runs the printed command, which must use what the printed type holds. Returns its options.
json check_command_runs(const std::string& out, const std::string& profile) {
  const scratch_folder folder;
  const finished ran = run(soft("--profile " + profile) + ours(under("Command", out)) +
                           command{"--json", folder / "run.json"});
  INFO(ran.err);
  REQUIRE(ran.exit_code == 0);
  json used = read_json(folder / "run.json").at("options");
  const auto check_knob = [&](const std::string& knob, const std::string& key) {
    const std::string type = under("Type", out);
    if (contains(type, knob))
      CHECK(type == has(fmt::format("{} = {},", knob, used.at(key).dump())));
  };
  check_knob(".post_list", "post_list");
  check_knob(".signal_interval", "signal_interval");
  check_knob(".depth", "tx_depth");
  check_knob(".inline_size", "inline_bytes");
  return used;
}

/// `printed` has four digits, and is in units of `unit`.
void check_figure(const std::string& printed, const json& saved, double unit = 1) {
  CHECK(std::stod(printed) * unit / saved.get<double>() == doctest::Approx(1).epsilon(0.0005));
}

/// A saved setting, as the first columns of the table of candidates.
command columns_of(const json& setting) {
  command columns;
  for (const char* key :
       {"inline_bytes", "post_list", "signal_interval", "tx_depth", "queue_pairs"})
    columns.push_back(setting.at(key).dump());
  columns.push_back(setting.at("posting") == "ibv_wr" ? "ibv_wr_*" : setting.at("posting"));
  return columns;
}

/// Checks that the file of a successful search says what was printed, and returns the file.
json check_json_agrees(const std::string& out, const std::string& path, const std::string& figure,
                       double unit = 1) {
  json saved = read_json(path);
  CHECK(saved.at("schema") == 1);
  CHECK(saved.at("kind") == "tune");
  CHECK(saved.at("status") == "ok");
  CHECK(saved.at("figure") == figure);
  CHECK(under("Goal", out) ==
        has(fmt::format("of {}, {} bytes over {}, within {:g} s",
                        saved.at("program").get<std::string>(), saved.at("size_bytes").dump(),
                        saved.at("connection").get<std::string>(),
                        saved.at("budget_s").get<double>())));
  const std::vector<command> printed = candidates_in(out);
  REQUIRE(saved.at("tried").size() == printed.size());
  for (std::size_t i = 0; i < printed.size(); ++i) {
    const json& each = saved.at("tried").at(i);
    CHECK(command(printed[i].begin(), printed[i].begin() + 6) == columns_of(each.at("setting")));
    if (printed[i].at(6) == "skipped:") {
      CHECK(each.at("measured").is_null());
      CHECK(out == has("skipped: " + each.at("skipped").get<std::string>() + '\n'));
    } else {
      check_figure(printed[i].at(6), each.at("measured").at(figure), unit);
    }
  }
  const json& tested = saved.at("ab_test");
  REQUIRE(tested.is_null() == under("Winner", out).empty());
  if (!tested.is_null()) {
    check_figure(under("Defaults", out), tested.at("defaults").at("measured").at(figure), unit);
    check_figure(under("Winner", out), tested.at("winner").at("measured").at(figure), unit);
    CHECK(under("Gain", out) ==
          has(fmt::format("{:.3f}x (95% confidence: {:.3f}x to {:.3f}x, from {} rounds)",
                          tested.at("gain_ratio").get<double>(),
                          tested.at("gain_low_ratio").get<double>(),
                          tested.at("gain_high_ratio").get<double>(), tested.at("rounds").dump())));
  }
  const json& chosen = saved.at("chosen");
  CHECK(chosen.at("is_default") == under("Gain", out).starts_with("none"));
  CHECK(chosen.at("command") == under("Command", out));
  CHECK(chosen.at("cpp_type") == under("Type", out));
  CHECK(chosen.at("cpp_options") == under("Options", out));
  return saved;
}

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

TEST_SUITE_BEGIN("tune");

TEST_CASE("tune finds lists and inlining where doorbells and buffers cost, and its answer runs") {
  far_side far("costly");
  const scratch_folder folder;
  const auto start = std::chrono::steady_clock::now();
  const finished done = run(tune_on("costly", "--goal rate --budget 7" + far.address()) +
                            command{"--json", folder / "tune.json"});
  INFO(done.out, done.err);
  CHECK(seconds_since(start) < 12);
  REQUIRE(done.exit_code == 0);
  const finished served = far.server.wait(10s);
  CHECK(served.exit_code == 0);
  CHECK(served.out == has("The client is done"));
  CHECK_FALSE(contains(done.err + served.err, "softnic: rule"));

  REQUIRE(under("Gain", done.out) == has("95% confidence"));
  REQUIRE_FALSE(contains(under("Gain", done.out), "none"));
  CHECK(std::stod(under("Gain", done.out)) > 2);
  CHECK(std::stod(under("Defaults", done.out)) <= 1 / 150.0);

  const process server(soft("--profile costly") + ours("ib_write_bw -p " + far.port));
  const json used = check_command_runs(done.out, "costly");
  CHECK(used.at("post_list") >= 4);
  CHECK(used.at("inline_bytes") == 8);
  check_type_compiles(done.out);

  const json saved = check_json_agrees(done.out, folder / "tune.json", "messages_per_s", 1e6);
  CHECK(saved.at("server") == "127.0.0.1");
  CHECK(saved.at("peer").at("device") == "soft0");
  CHECK(saved.at("ab_test").at("shows_gain") == true);
  CHECK(columns_of(saved.at("ab_test").at("winner").at("setting")) == columns_of(used));
  CHECK(columns_of(saved.at("chosen").at("setting")) == columns_of(used));
}

TEST_CASE("tune keeps given knobs, skips what the device refuses, and says when nothing gains") {
  const std::string fixed = "-l 8 -Q 1 -t 16 -q 2 --use_old_post_send";
  const scratch_folder folder;
  const finished done = run(tune_on("costly", "--goal rate -s 512 --budget 10 " + fixed) +
                            command{"--json", folder / "tune.json"});
  INFO(done.out, done.err);
  REQUIRE(done.exit_code == 0);
  CHECK(under("Device", done.out) == has("both ends in this process"));
  const std::vector<command> tried = candidates_in(done.out);
  REQUIRE(tried.size() == 2);
  CHECK(command(tried[0].begin(), tried[0].begin() + 6) == words("0 8 1 16 2 ibv_post_send"));
  CHECK(std::stod(tried[0].at(6)) <= 1 / (50 + 50 + (100.0 / 8)));
  CHECK(done.out == has("skipped: -I 512 is more than soft0 allows"));
  CHECK(under("Gain", done.out) == has("none: the flags and the devices leave no other setting"));
  CHECK(under("Command", done.out) == has(fixed + " --loopback"));
  CHECK(under("Options", done.out) == has(".queue_pairs = 2, .use_old_post_send = true}"));
  check_command_runs(done.out, "costly");
  const json saved = check_json_agrees(done.out, folder / "tune.json", "messages_per_s", 1e6);
  const json& measured = saved.at("tried").at(0).at("measured");
  CHECK(measured.at("bytes_per_s") == 512 * measured.at("messages_per_s").get<double>());
}

TEST_CASE("the goal p99 prints the p99, of 1000 samples where the median would take fewer") {
  const scratch_folder folder;
  // A run's usual share of this budget is 80 ms, which holds at most 400 of these round trips.
  const finished done =
      run(soft("--fault delay=200") +
          ours("verbench tune --goal p99 --test ib_read_lat --posting wr --budget 20") +
          command{"--json", folder / "tune.json"});
  INFO(done.out, done.err);
  REQUIRE(done.exit_code == 0);
  CHECK(under("Goal", done.out) == has("lowest p99 latency"));
  CHECK(done.out == has(" us p99\n"));
  CHECK_FALSE(contains(done.out, "median"));
  CHECK(under("Command", done.out) == has("-n 1000 "));
  const json saved = check_json_agrees(done.out, folder / "tune.json", "p99_us");
  CHECK(saved.at("goal") == "p99");
  const json& measured = saved.at("tried").at(0).at("measured");
  CHECK(measured.at("samples") == 1000);
  CHECK(measured.at("median_us") >= 200);
  CHECK(measured.at("p99_us") > measured.at("median_us"));
}

TEST_CASE("a budget that is too short for a p99 is explained, in the JSON too") {
  // 1000 round trips take at least 2 s.
  const finished done =
      run(soft("--fault delay=2000") +
          ours("verbench tune --goal p99 --test ib_read_lat --budget 2 --json -"));
  INFO(done.out, done.err);
  CHECK(done.exit_code == 1);
  const json saved = json::parse(done.out);
  CHECK(saved.at("status") == "failed");
  CHECK(saved.at("error").at("exit_code") == 1);
  CHECK(saved.at("local").at("device") == "soft0");
  CHECK(saved.at("tried").empty());
  CHECK(saved.at("chosen").is_null());
  for (const std::string& text : {done.err, saved.at("error").at("cause").get<std::string>()}) {
    CHECK(text == has("--budget 2 is too short to compare settings of this test by p99: each run "
                      "needs 1000 round trips"));
  }
}

TEST_CASE("a tune that cannot start replaces an earlier result") {
  const scratch_folder folder;
  std::ofstream(folder / "tune.json") << R"({"status": "ok"})";
  const finished done = run(tune_on("irdma", "--goal p99 --test ib_atomic_lat") +
                            command{"--json", folder / "tune.json"});
  CHECK(done.exit_code == 77);
  const json saved = read_json(folder / "tune.json");
  CHECK(saved.at("status") == "unsupported");
  CHECK(saved.at("program") == "ib_atomic_lat");
  CHECK(saved.at("chosen").is_null());
}

TEST_CASE("a far side with no flags serves latency over rdma_cm") {
  far_side far("default");
  const finished done = run(tune_on(
      "default",
      "--goal latency --test ib_read_lat -R --use_old_post_send --budget 10" + far.address()));
  INFO(done.out, done.err);
  CHECK(done.exit_code == 0);
  CHECK(under("Type", done.out) ==
        has("verb::read, verbench::connection::rc, verbench::exchange::rdma_cm"));
  CHECK(far.server.wait(10s).exit_code == 0);
}

// A ping-pong can slow down a hundredfold on a busy host, so this wants an idle one.
TEST_CASE("a candidate that the far side refuses is skipped" * doctest::skip(!thorough())) {
  far_side far("bnxt");
  const finished done = run(tune_on(
      "mlx5-roce", "--goal latency -R -s 512 --use_old_post_send --budget 5" + far.address()));
  INFO(done.out, done.err);
  CHECK(done.exit_code == 0);
  CHECK(done.out == has("skipped: the server stopped: -I 512 is more than soft0 allows"));
  CHECK(under("Type", done.out) ==
        has("verb::send, verbench::connection::rc, verbench::exchange::rdma_cm"));
  CHECK(far.server.wait(10s).exit_code == 0);
}

TEST_CASE("a run that outlasts the budget is cut off, on both sides") {
  far_side far("costly");
  const auto start = std::chrono::steady_clock::now();
  // Each run takes at least 0.45 s, and a search makes dozens.
  const finished done =
      run(tune_on("costly", "--goal rate --budget 1 -t 2000 -l 1" + far.address()));
  CHECK(seconds_since(start) < 8);
  for (const finished& end : {done, far.server.wait(8s)}) {
    CHECK(end.exit_code == 1);
    CHECK(end.err == has("--budget 1 is too short"));
  }
}

TEST_CASE("when either side of tune is killed or interrupted, both end and say why") {
  for (const int number : {SIGKILL, SIGINT}) {
    for (const bool hits_client : {true, false}) {
      const scratch_folder folder;
      const std::string path = folder / "tune.json";
      busy_tuners both("--json " + path);
      process& hit = hits_client ? both.client : both.far.server;
      hit.signal(number);
      const finished other = (hits_client ? both.far.server : both.client).wait(8s);
      CHECK(other.exit_code == 1);
      CHECK(other.err == has(hits_client ? "the client " : "the server "));
      CHECK(other.err == has(number == SIGKILL ? "went away" : "stopped: interrupted"));
      CHECK_FALSE(contains(other.out, "skipped"));
      if (number == SIGINT) CHECK(hit.wait(8s).err == has(": interrupted"));

      const json saved = read_json(path);
      const char* const if_hit = number == SIGKILL ? "running" : "interrupted";
      CHECK(saved.at("status") == (hits_client ? if_hit : "failed"));
      CHECK(saved.at("chosen").is_null());
      if (saved.at("status") != "running") CHECK_FALSE(saved.at("tried").empty());
    }
  }
}

TEST_CASE("tune gives up on a frozen far side" * doctest::skip(!thorough())) {
  busy_tuners both("--timeout 2");
  both.far.server.signal(SIGSTOP);
  const finished done = both.client.wait(15s);
  CHECK(done.exit_code == 1);
  CHECK(done.err == has("the server has been silent"));
}

TEST_CASE("tune and a benchmark tell each other apart") {
  far_side far("default");
  const finished benchmark = run(soft() + ours("ib_write_bw" + far.address()));
  CHECK(benchmark.exit_code == 2);
  CHECK(benchmark.err == has("this is verbench tune"));
  CHECK(far.server.wait(8s).exit_code == 2);

  const running_pair pair({"ib_write_bw"});
  const finished tuner = run(tune_on("default", "--goal rate 127.0.0.1 -p " + pair.port()));
  CHECK(tuner.exit_code == 2);
  CHECK(tuner.err == has("the server is a benchmark"));
}

TEST_CASE("tune refuses bad usage by name") {
  const std::string tune = "verbench tune ";
  check_refused(tune + "127.0.0.1", "a host needs --goal", "rate, bandwidth, latency or p99");
  check_refused(tune + "-l 4", "-l needs --goal", "run the server");
  check_refused(tune + "--goal speed", "--goal 'speed'", "rate, bandwidth, latency, p99");
  check_refused(tune + "--json tune.json", "--json needs --goal", "run the server");
  check_refused(tune + "--goal rate --json /no/such/folder.json", "--json", "/no/such");
  check_refused(tune + "--goal p99 --test ib_read_bw", "--test ib_read_bw", "_lat");
  check_refused(tune + "--goal rate --budget 0.5", "--budget 0.5", "1 to 3600");
  check_refused(tune + "--goal rate --budget 3601", "--budget 3601", "1 to 3600");
  check_refused(tune + "--goal rate --test ib_bw", "--test 'ib_bw'", "ib_send_bw");
  check_refused(tune + "--goal rate --test ib_read_lat", "--test ib_read_lat", "_bw");
  check_refused(tune + "--goal latency -l 4", "-l above 1", "bandwidth tests");
  check_refused(tune + "--goal rate --test ib_read_bw -c UD", "-c UD", "use RC");
  check_refused(tune + "--goal rate --loopback 127.0.0.1", "--loopback", "one or the other");
  check_refused(tune + "--goal rate -n 5", "unknown flag -n", "--help");
  check_refused(tune + "--goal rate -Q 200", "-Q 200", "-t 200");
  check_refused(tune + "--goal rate -I 512", "-I 512", "at most 256", 2, soft("--profile costly"));
  check_refused(tune + "--goal rate --test ib_atomic_bw", "atomic", "", 77,
                soft("--profile irdma"));
}

TEST_CASE("every test can be tuned, and its command and type work" * doctest::skip(!thorough())) {
  for (const std::string& program : all_programs) {
    const std::string goal = program.ends_with("_lat") ? "latency" : "bandwidth";
    const finished done = run(
        ours(fmt::format("verbench tune -d soft0 --goal {} --test {} --budget 8", goal, program)));
    INFO(done.out, done.err);
    REQUIRE(done.exit_code == 0);
    check_command_runs(done.out, "default");
    check_type_compiles(done.out);
  }
}

TEST_CASE("tune fails if every setting but the defaults does") {
  // One queue pair's buffer can be registered, and two cannot.
  const finished done = run(
      soft("--fault max-registration=100000") +
      ours("verbench tune --goal bandwidth -l 1 -Q 1 -t 16 -I 0 --use_old_post_send --budget 10"));
  CHECK(done.exit_code == 1);
  CHECK(done.err == has("only the defaults ran, so nothing was compared: cannot register"));
  CHECK(under("Gain", done.out).empty());
}

TEST_SUITE_END();
