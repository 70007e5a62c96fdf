// verbench-mpi fabric on the embedded device, under each MPI.

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <set>

#include "mpi/fabric/job.hpp"

using namespace mpi_tests;
using strings = std::vector<std::string>;

namespace {

/// A write then takes hundreds of times as long, which no noise of the host does.
const std::string slow = "--fault delay=2000 ";
/// So short a run is noisy.
const std::string few = "-n 20 --tolerance 90";

void check_rejected(const finished& done, const std::string& text) {
  check_one_message(done, 2, text);
  CHECK(done.out.find("RC") == std::string::npos);
}

}  // namespace

TEST_SUITE_BEGIN("fabric");

TEST_CASE("exchange::mpi carries one run after another") {
  for (const launcher& mpi : launchers()) {
    const finished done =
        run_job(mpi.mpirun() + command{"-np", "2"} + on_soft() + command{TWO_RANKS + mpi.name});
    CHECK(done.exit_code == 0);
    CHECK(done.err.empty());
    CHECK(done.out == has("4096 bytes: "));
  }
}

TEST_CASE("a healthy cluster of 16 ranks is clean, and they spread over like ports") {
  for (const launcher& mpi : launchers()) {
    const bool is_whole = is_thorough() || &mpi == launchers().data();
    // Other tests' builds share the cores, unless this is run in full.
    const std::string flags = is_thorough() ? "-d soft0 -n 200" : "-d soft0 -n 200 --tolerance 60";
    const job_result done = run_fabric(mpi, 16, is_whole ? flags : flags + " --rounds 2", {});
    INFO(mpi.name, done.out, done.err);
    CHECK(done.exit_code == 0);
    CHECK(done.out ==
          has(is_whole ? "16 ranks on 1 host, 15 rounds" : "16 ranks on 1 host, 2 rounds"));
    CHECK(done.out == has("No outliers"));
    std::set<std::pair<int, int>> pairs;
    for (const auto& row : done.result.at("rows")) {
      if (!row.contains("probe") && row["values"].at(0) > 0) pairs.emplace(row["from"], row["to"]);
    }
    CHECK(pairs.size() == (is_whole ? 240 : 32));
    for (const auto& rank : done.result.at("ranks"))
      CHECK(rank["port"] == 1 + (rank["rank"].get<int>() % 2));
  }
}

TEST_CASE("every pattern, and the benchmarks' own flags") {
  struct sample {
    std::string flags;
    std::size_t runs;
    std::string option;
    nlohmann::json value;
  };
  const std::vector<sample> samples{
      {"--pattern pairs -n 50 --test ib_read_lat -R", 4, "rdma_cm_queue_pairs", true},
      {"--pattern ring -n 50 --test ib_send_bw -c UD -q 2", 4, "queue_pairs", 2},
      {"--pattern incast -s 4K", 3, "duration_s", 1},
      {"--pattern all-to-all -n 50 --test ib_atomic_bw -c XRC --repeat 2", 12, "rounds", 2},
      {"--test ib_write_lat -n 50 --data_validation", 6, "data_validation", true},
      {"-b -n 50 --test ib_send_bw --send_with_imm -c UC", 6, "bidirectional", true}};
  for (std::size_t turn = 0; const sample& each : samples) {
    for (const launcher& mpi : launchers()) {
      if (!is_thorough() && &mpi != &launchers()[turn % launchers().size()]) continue;
      const job_result done = run_fabric(mpi, 4, each.flags + " --tolerance 95");
      INFO(mpi.name, each.flags, done.out, done.err);
      CHECK(done.exit_code == 0);
      const auto is_of_pattern = [](const auto& row) {
        return !row.contains("probe") && !row["values"].empty();
      };
      CHECK(std::ranges::count_if(done.result.at("rows"), is_of_pattern) == each.runs);
      CHECK(done.result.at("options").at(each.option) == each.value);
      CHECK(contains(done.out, "All at once: ") == contains(each.flags, "incast"));
    }
    ++turn;
  }
}

TEST_CASE("a slow host, link and direction are each named, with exit 3") {
  // A good pair that is preempted once must still be ten times as fast as a slow pair.
  const std::string very_slow = "--fault delay=6000 ";
  for (const launcher& mpi : launchers()) {
    const job_result host = run_fabric(mpi, 4, few, on_soft(very_slow + "--fault delay-at=2"));
    CHECK(host.exit_code == 3);
    CHECK(host.outliers() == strings{"host[2]"});
    CHECK(host.out == has(", soft0 port 1) is slow with everyone: "));
    CHECK(host.result["status"] == "missed_limit");
  }
  const std::string one_way = very_slow + "--fault delay-from=3 --fault delay-to=1";
  CHECK(run_fabric(launchers().front(), 5, few, on_soft(one_way)).outliers() ==
        strings{"direction[3,1]"});
  CHECK(run_fabric(launchers().back(), 4, "-n 7 --test ib_send_lat",
                   on_soft("--fault delay=20000 --fault delay-from=3 --fault delay-to=1"))
            .outliers() == strings{"link[1,3]"});
}

TEST_CASE("lost messages are reported" * doctest::test_suite("fabric-errors")) {
  CHECK(run_fabric(launchers().back(), 2, "--test ib_send_bw -c UD -n 100 --tolerance 99",
                   on_soft("--fault loss=30"))
            .err == has("rank 0 to rank 1: at 4096 bytes, "));
}

TEST_CASE("compare reads the result, and report draws it") {
  const scratch_folder folder;
  const launcher& mpi = launchers().front();
  std::ofstream(folder / "old.json") << run_fabric(mpi, 3, few).result;
  std::ofstream(folder / "new.json") << run_fabric(mpi, 3, few, on_soft(slow)).result;
  CHECK(run(our_tool("compare " + (folder / "old.json") + ' ' + (folder / "new.json"))).exit_code ==
        3);
  const finished suite =
      run(our_tool("suite quick --loopback -d soft0 --baseline " + (folder / "old.json")));
  CHECK(suite.exit_code == 2);
  CHECK(suite.out.empty());
  CHECK(suite.err == has("is a fabric result"));
  const finished page = run(our_tool("report -o /dev/stdout " + (folder / "old.json")));
  CHECK(page.exit_code == 0);
  CHECK(page.out == has("<svg"));
}

TEST_CASE("a missed limit exits 3, and a test that the device lacks 77") {
  const launcher& mpi = launchers().back();
  const job_result missed = run_fabric(mpi, 2, few + " --limit_bw 1e6 --report_gbits");
  CHECK(missed.exit_code == 3);
  CHECK(missed.out == has("rank 1 to rank 0: the best average"));
  const job_result lacking = run_fabric(mpi, 3, "--test ib_atomic_lat", on_soft("--profile cxgb4"));
  CHECK(lacking.exit_code == 77);
  CHECK(lacking.result["status"] == "unsupported");
  CHECK(lacking.result["rows"] == nlohmann::json::array());
  CHECK(lacking.outliers().empty());
  CHECK(run_fabric(mpi, 2, few, on_soft("--profile cxgb4"))
            .result["options"]["rdma_cm_queue_pairs"] == true);
}

TEST_CASE("a rank whose runs fail, or that has no device, is named, and the rest go on") {
  for (const launcher& mpi : launchers()) {
    const scratch_folder folder;
    const std::string flags = "fabric -d soft0 " + few + " --json " + (folder / "f.json");
    const finished done = run_job(mpi.line(3, flags, on_soft()) + command{":"} +
                                  mpi.part(1, flags, on_soft("--fault error-after=10")) +
                                  command{":"} + mpi.part(1, flags, on_soft("--profile irdma")));
    INFO(mpi.name, done.out, done.err);
    CHECK(done.exit_code == 1);
    CHECK(done.out == has(") fails with everyone as the client: "));
    CHECK(done.out == has("bad host: rank 3 ("));
    CHECK(done.out == has("): no active port: soft0 port 1 is DOWN"));
    const auto result = nlohmann::json::parse(contents_of(folder / "f.json"));
    CHECK(result["ranks"][4]["problem"].is_string());
    for (const auto& row : result["rows"]) {
      CHECK(row.contains("error") == (row["from"] == 3));
      CHECK(row.contains("server_error") == (row["from"] == 3));
    }
    CHECK(std::ranges::count_if(result["rows"],
                                [](const auto& row) { return !row["values"].empty(); }) == 9);
  }
}

TEST_CASE("a frozen rank is reported, and the other ranks continue" *
          doctest::test_suite("fabric-errors")) {
  for (const launcher& mpi : launchers()) {
    if (!is_thorough() && &mpi != launchers().data()) continue;
    const scratch_folder folder;
    const std::string flags = "fabric --test ib_read_lat -n 1000 --latency_gap 100 --timeout 2";
    const command saving_pid{"sh", "-c", R"(echo $$ > "$0"; exec "$@")", folder / "id"};
    process job(mpi.line(3, flags, on_soft()) + command{":"} +
                mpi.part(1, flags, saving_pid + on_soft("--trace " + (folder / "trace"))));
    REQUIRE(eventually([&] { return contains(contents_of(folder / "trace"), "state=RTS"); }, 120s));
    const pid_t frozen = std::stoi(contents_of(folder / "id"));
    ::kill(frozen, SIGSTOP);
    const finished done = job.wait(120s);
    if (!has_ended(std::to_string(frozen))) ::kill(frozen, SIGKILL);
    INFO(mpi.name, done.out, done.err);
    CHECK(done.exit_code == 1);
    CHECK(done.out == has("soft0 port 2): it stopped answering"));
    const strings spread = words(done.out.substr(done.out.find("within a host")));
    CHECK(std::stoi(spread.at(3)) >= 6);
  }
}

TEST_CASE("a scan that is stopped or killed keeps its finished runs, and does not pass" *
          doctest::test_suite("fabric-errors")) {
  const scratch_folder folder;
  const std::string file = folder / "f.json";
  const auto saved = [&] { return nlohmann::json::parse(contents_of(file)); };
  const launcher& mpi = launchers().back();
  std::ofstream(folder / "old.json") << run_fabric(mpi, 3, "-s 4K " + few).result;
  for (const int signal : {SIGINT, SIGKILL}) {
    std::filesystem::copy(folder / "old.json", file,
                          std::filesystem::copy_options::overwrite_existing);
    const std::string flags = "fabric -s 4K -D 1 --json " + file;
    const command saving_pid{"sh", "-c", R"(echo $$ > "$0"; exec "$@")", folder / "id"};
    process job(mpi.line(1, flags, saving_pid + on_soft()) + command{":"} +
                mpi.part(2, flags, on_soft()));
    REQUIRE(eventually([&] { return saved()["status"] == "running" && !saved()["rows"].empty(); },
                       60s));
    ::kill(std::stoi(contents_of(folder / "id")), signal);
    CHECK(job.wait().exit_code > 0);
    CHECK(saved()["status"] == (signal == SIGINT ? "interrupted" : "running"));
    CHECK(saved()["rows"].at(0)["values"].at(0) > 0);
    const finished compared =
        run(our_tool("compare --tolerance 99.9 " + (folder / "old.json") + ' ' + file));
    CHECK(compared.exit_code == 2);
    CHECK(compared.out == has("No verdict: NEW is unfinished."));
    CHECK(run(our_tool("report -o /dev/stdout " + file)).out == has("INCOMPLETE"));
  }
}

TEST_CASE("a usage error gets one message from one rank" * doctest::test_suite("fabric-errors")) {
  for (const launcher& mpi : launchers()) {
    check_rejected(run_job(mpi.line(3, "fabric --pattern pairs")),
                   "an even number of ranks, and has 3");
    check_rejected(run_job(mpi.line(3, "fabric --test ib_wrote_bw")), "'ib_wrote_bw' is not known");
  }
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"fabric", "at least 2 ranks"},
      {"fabric -a", "-a does not apply to fabric"},
      {"fabric --test ib_read_lat -b --strict", "applies only to bandwidth tests"},
      {"fabric --bogus", "unknown flag"},
      {"fabric --pattern ring --rounds 2", "--rounds needs"},
      {"fabric -D 10 --run-limit 5", "--run-limit 5"}};
  for (const auto& [line, says] : mistakes)
    check_rejected(run_job(launchers().back().line(1, line)), says);
  if (launchers().size() > 1) {
    const launcher mismatched{launchers().back().name, launchers().front().program};
    check_rejected(run_job(mismatched.line(2, "osu_hello")), "use that MPI's own launcher");
  }
  check_rejected(run_job(launchers().back().line(2, "why -I 1")), "unknown flag");
  check_rejected(run_job(launchers().back().line(2, "why -x 99", on_soft())), "empty GID entry");
  check_rejected(run_job(launchers().back().line(2, "fabric --json /absent/f.json")),
                 "--json cannot write");
}

TEST_CASE("an ordinary user can run it") {
  // For root, the programs are copied to where another user can reach them.
  const scratch_folder folder;
  namespace fs = std::filesystem;
  fs::permissions(folder / "", fs::perms::all);
  for (const char* part : {"mpi", "softnic"}) fs::create_directory(folder / part);
  fs::copy(TOOLS_DIR "/softnic/libverbench-softnic.so", folder / "softnic");
  const command as_nobody = words("setpriv --reuid=65534 --regid=65534 --clear-groups env -C " +
                                  (folder / "") + " HOME=" + (folder / "") + " PATH=/usr/bin:/bin");
  for (const launcher& mpi : launchers()) {
    const launcher copy{mpi.name, folder / ("mpi/" + mpi.name)};
    fs::copy(mpi.program, copy.program);
    const finished done = run_job((::geteuid() == 0 ? as_nobody : command{}) +
                                  copy.line(2, "fabric -d soft0 " + few));
    INFO(mpi.name, done.err);
    CHECK(done.exit_code == 0);
    CHECK(done.out == has("No outliers"));
  }
}

TEST_SUITE_END();
