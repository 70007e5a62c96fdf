// The file of --prometheus, whichever command writes it.

#include <sys/stat.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <future>

#include <doctest/doctest.h>

#include <verbench/error.hpp>

#include "common/prometheus.hpp"
#include "prometheus/node_exporter.hpp"
#include "support/text.hpp"

namespace {

using support::contents_of;
using support::has;
using support::metrics_in;
using verbench::tools::prometheus_file;

/// Returns the exit code of a command that fails with `kind`, after `before` has run.
int run_failing(support::command words, verbench::failure kind,
                const std::function<void(prometheus_file&)>& before) {
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  try {
    return verbench::tools::run_with_prometheus("check", argv, [&](prometheus_file& file) -> int {
      before(file);
      throw verbench::error(kind, "made up");
    });
  } catch (const verbench::error& problem) {
    return static_cast<int>(problem.kind());
  }
}

}  // namespace

TEST_CASE("a metric's samples stand together, and a series that is set again occurs once") {
  const support::scratch_folder folder;
  prometheus_file file(folder / "a.prom", "soak");
  file.gauge("up", "Is it up?", {{"port", "1"}, {"device", "x"}}, 0);
  file.counter("bytes_total", "Bytes.", {}, 123456789012345.0);
  file.gauge("up", "Is it up?", {{"device", "y"}}, NAN);
  file.gauge("up", "Is it up?", {{"device", "x"}, {"port", "1"}, {"peer", ""}}, 1);
  file.write(3);
  const std::string text = contents_of(folder / "a.prom");
  CHECK(text.ends_with(R"(# HELP verbench_soak_up Is it up?
# TYPE verbench_soak_up gauge
verbench_soak_up{device="x",file="a.prom",port="1"} 1
verbench_soak_up{device="y",file="a.prom"} NaN
)"));
  CHECK(text == has("counter\nverbench_soak_bytes_total{file=\"a.prom\"} 123456789012345\n"));
  const support::metrics found(text);
  CHECK(found.value("verbench_soak_success") == 0);
  CHECK(found.value("verbench_soak_exit_code") == 3);
  CHECK(std::abs(found.value("verbench_soak_last_run_timestamp_seconds") -
                 static_cast<double>(std::time(nullptr))) < 60);

  file.write(0);
  CHECK(metrics_in(folder / "a.prom").samples.size() == 3);
  CHECK(metrics_in(folder / "a.prom").value("verbench_soak_success") == 1);
}

TEST_CASE("everyone can read the file, whatever the umask and the old file's mode") {
  namespace fs = std::filesystem;
  const support::scratch_folder folder;
  const mode_t before = ::umask(077);
  std::ofstream(folder / "old.prom") << "old";
  for (const char* name : {"old.prom", "new.prom"}) {
    prometheus_file(folder / name, "check").write(0);
    CHECK(fs::status(folder / name).permissions() == fs::perms{0644});
  }
  ::umask(before);
}

TEST_CASE("a reader of *.prom sees only the one file, and only whole") {
  const support::scratch_folder folder;
  prometheus_file file(folder / "a.prom", "soak");
  const auto write = [&] {
    for (int i = 0; i < 1000; ++i) file.gauge("up", "Is it up?", {{"n", std::to_string(i)}}, 1);
    file.write(0);
  };
  write();
  const std::future<void> writer = std::async(std::launch::async, [&] {
    for (int i = 0; i < 20; ++i) write();
  });
  std::size_t wrong = 0;
  while (writer.wait_for(std::chrono::microseconds(200)) != std::future_status::ready) {
    for (const auto& entry : std::filesystem::directory_iterator(folder / "")) {
      if (entry.path().extension() != ".prom") continue;
      if (entry.path().filename() != "a.prom" || !contents_of(entry.path()).ends_with("999\"} 1\n"))
        ++wrong;
    }
  }
  CHECK(wrong == 0);
  CHECK(std::distance(std::filesystem::directory_iterator(folder / ""), {}) == 1);
}

TEST_CASE("names stay text, and stay apart, in promtool and node_exporter" *
          doctest::skip(!support::has_prometheus())) {
  const std::array<std::pair<std::string, std::string>, 8> names{{
      {R"(a"} 1 #)", R"(a"} 1 #)"},
      {"ends\\", "ends\\"},
      {"two\nverbench_check_success 1", "two\nverbench_check_success 1"},
      {"größe", "größe"},
      {"bad\xff", R"(bad\xff)"},
      {"bad\xfe", R"(bad\xfe)"},
      {"\xed\xa0\x80", R"(\xed\xa0\x80)"},
      {std::string("\x1b[0m\r\0", 6), R"(\x1b[0m\x0d\x00)"},
  }};
  const support::scratch_folder folder;
  // Two files of one command must not share a series either.
  for (const char* path : {"a.prom", "\"b.prom"}) {
    prometheus_file file(folder / path, "check");
    for (std::size_t i = 0; i < names.size(); ++i)
      file.gauge("up", "Is it up?", {{"device", names.at(i).first}}, static_cast<double>(i));
    file.write(3);
    CHECK(support::promtool_accepts(folder / path));
  }
  const support::metrics found = support::node_exporter(folder / "").scrape();
  CHECK(found.all("verbench_check_success").size() == 2);
  CHECK(found.all("verbench_check_up").size() == 2 * names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    CHECK(found.value("verbench_check_up", {{"device", names.at(i).second}, {"file", "a.prom"}}) ==
          i);
  }
}

TEST_CASE("the checks notice a broken file and a series in two files" *
          doctest::skip(!support::has_prometheus())) {
  const support::scratch_folder folder;
  const std::string text = "# HELP a_ms A.\n# TYPE a_ms gauge\na_ms 1\n";
  std::ofstream(folder / "a.prom") << text;
  std::ofstream(folder / "b.prom") << text;
  CHECK_FALSE(support::promtool_accepts(folder / "a.prom"));
  CHECK_THROWS(static_cast<void>(support::node_exporter(folder / "").scrape()));
}

TEST_CASE("a command that throws leaves its exit code, with the samples so far") {
  const support::scratch_folder folder;
  const std::string path = folder / "a.prom";
  CHECK(run_failing({}, verbench::failure::unsupported, [&](prometheus_file& file) {
          file = prometheus_file(path, "check");
          file.write(0);
          file.gauge("ports", "Ports.", {}, 7);
        }) == 77);
  CHECK(metrics_in(path).value("verbench_check_exit_code") == 77);
  CHECK(metrics_in(path).value("verbench_check_ports") == 7);

  // A command that has written its verdict itself keeps that file.
  run_failing({}, verbench::failure::missed_limit, [&](prometheus_file& file) {
    file = prometheus_file(path, "check");
    file.gauge("ports", "Ports.", {}, 6);
    file.write(3);
  });
  CHECK(metrics_in(path).value("verbench_check_ports") == 6);
}

TEST_CASE("bad usage is written too, wherever the flag stands, but never over another file") {
  const support::scratch_folder folder;
  const auto misuse = [](const support::command& words) {
    CHECK(run_failing(words, verbench::failure::bad_usage, [](prometheus_file& /*file*/) {}) == 2);
  };
  misuse({"--bogus", "--prometheus", folder / "a.prom"});
  misuse({"--prom=" + folder / "b.prom", "--bogus"});
  for (const char* name : {"a.prom", "b.prom"})
    CHECK(metrics_in(folder / name).value("verbench_check_exit_code") == 2);

  std::ofstream(folder / "mine.toml") << "ports = 8\n";
  misuse({"--prometheus", folder / "mine.toml"});
  misuse({"--prometheus", folder / "node2"});
  misuse({"--prometheus"});
  CHECK(contents_of(folder / "mine.toml") == "ports = 8\n");
  CHECK_FALSE(std::filesystem::exists(folder / "node2"));
  CHECK_THROWS_WITH(prometheus_file(folder / "mine.toml", "check"),
                    doctest::Contains("holds no metrics"));
  CHECK_THROWS_WITH(prometheus_file(folder / "none/a.prom", "check"),
                    doctest::Contains("--prometheus cannot write"));
}
