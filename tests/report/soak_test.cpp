// verbench report on the log of a soak.

#include <algorithm>
#include <filesystem>
#include <fstream>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "made_up_soak.hpp"
#include "page.hpp"
#include "report/soak/formats.hpp"
#include "results/json/soak_records.hpp"
#include "support/text.hpp"

namespace {

using support::has;

const std::string verbench_path = TOOLS_DIR "/verbench/verbench";

/// A log in a folder of its own.
struct log_on_disk {
  explicit log_on_disk(const std::string& text) { std::ofstream(path) << text; }

  [[nodiscard]] support::finished report(const std::string& flags = "--markdown") const {
    return support::run(support::words(verbench_path + " report " + path + ' ' + flags));
  }
  [[nodiscard]] std::string markdown() const { return report().out; }
  [[nodiscard]] reading::page page() const { return reading::page(report("-o -").out); }

  support::scratch_folder folder;
  std::string path = folder / "soak.jsonl";
};

std::string replaced_once(std::string text, const std::string& old, const std::string& with) {
  return text.replace(text.find(old), old.size(), with);
}

std::string without_line(const std::string& text, std::size_t number) {
  return replaced_once(text, support::lines(text).at(number - 1) + '\n', "");
}

/// A chart of a soak. Its time axis is read off the first and the last label.
class timeline_chart {
 public:
  timeline_chart(const reading::page& whole, const std::string& title)
      : whole_(&whole), svg_(fmt::format("//svg[@aria-label='{}']", title)) {}

  /// In seconds after 12:00. The axis must have labels such as 12:30.
  [[nodiscard]] double seconds_at(double place) const {
    const reading::texts places = whole_->each(svg_ + "/text[@class='x']/@x");
    const reading::texts labels = whole_->each(svg_ + "/text[@class='x']/text()");
    const auto seconds = [](const std::string& label) {
      return ((std::stod(label) - 12) * 3600) + (std::stod(label.substr(3)) * 60);
    };
    const double first = std::stod(places.front());
    return std::lerp(seconds(labels.front()), seconds(labels.back()),
                     (place - first) / (std::stod(places.back()) - first));
  }

  /// The time and value of the lowest or highest point of a line, counted as in the legend.
  [[nodiscard]] reading::spot extreme(int line, bool highest) const {
    std::vector<reading::spot> places;
    for (const std::string& corner : support::words(
             whole_->text(fmt::format("{}/g[last() + 1 - {}]/polyline/@points", svg_, line))))
      places.push_back({std::stod(corner), std::stod(corner.substr(corner.find(',') + 1))});
    const auto [top, bottom] = std::ranges::minmax(places, {}, &reading::spot::y);
    const reading::spot found = highest ? top : bottom;
    return {seconds_at(found.x), reading::ruler(*whole_, svg_, "y").value_at(found.y)};
  }

  /// When each red mark begins.
  [[nodiscard]] std::vector<double> alarms() const {
    std::vector<double> found;
    for (const std::string& outline : whole_->each(svg_ + "/path[@class='alarm']/@d"))
      found.push_back(seconds_at(std::stod(outline.substr(1))));
    return found;
  }

 private:
  const reading::page* whole_;
  std::string svg_;
};

}  // namespace

TEST_CASE("a thinned timeline keeps the worst interval, each outage and a counter's one rise") {
  made_up::soak soak;
  soak.run_until(400).next[1].gbps = 100;
  soak.run_until(700).next[1] = {380, 100, 5, 500, 900};
  soak.run_until(1000).flap(1).run_until(1500).flap(1, "the server went away");
  soak.run_until(1800).next[0].peer_counters = {{"counters/symbol_error", 1}};
  const reading::page whole = log_on_disk(soak.run_until(2100).ended()).page();
  const auto near = [](double value) { return doctest::Approx(value).epsilon(0.03); };

  const timeline_chart bandwidth(whole, "Bandwidth of mlx5_1");
  for (const int line : {1, 3}) {  // The marker of the worst interval, and the lowest of each step.
    CHECK(bandwidth.extreme(line, false).x == near(400));
    CHECK(bandwidth.extreme(line, false).y == near(100));
  }
  CHECK(bandwidth.extreme(2, false).y == near(((15 * 380) + 100) / 16.0));
  const std::vector<double> outages = bandwidth.alarms();
  REQUIRE(outages.size() == 2);
  CHECK(outages[0] == near(1000));
  CHECK(outages[1] == near(1500));
  const reading::spot slowest = timeline_chart(whole, "Latency of mlx5_1").extreme(2, true);
  CHECK(slowest.x == near(700));
  CHECK(slowest.y == near(500));
  CHECK(timeline_chart(whole, "Bandwidth of mlx5_0").alarms().empty());
  CHECK(timeline_chart(whole, "Bandwidth of mlx5_0").extreme(3, false).y == near(380));
  CHECK(timeline_chart(whole, "Counters of mlx5_0 on the server").alarms().at(0) == near(1800));

  CHECK(whole.text("//div[@class='verdict bad']/b") == "FAIL");
  CHECK(whole.text("//div[@class='verdict bad']") ==
        has("mlx5_1 fell to 100.00 Gb/s at 2026-01-31T12:06:41Z"));
  CHECK(whole.each("//section[@id='events']//tr[2]/td/text()") ==
        reading::texts{"2026-01-31 12:25:00 UTC", "mlx5_1", "outage", "0.5 s",
                       "the server went away"});
  CHECK(whole.html().size() < 80'000);
}

TEST_CASE("a timeline stays small through a week of outages, and covers each of them") {
  using verbench::tools::results::soak_event_kind;
  verbench::tools::report::nic_timeline timeline;
  std::vector<double> starts{17};
  for (int second = 100'000; second < 200'000; second += 10) starts.push_back(second);
  starts.push_back(500'000);
  for (const double start : starts) {
    timeline.add({soak_event_kind::outage, 0, {}, start, "down"});
    timeline.add({soak_event_kind::recovery, 0, {}, start + (start == 150'000 ? 9 : 1)});
    REQUIRE(timeline.outages.size() <= 400);
  }
  timeline.finish(604'800);
  REQUIRE(timeline.outages.size() == 3);
  CHECK(timeline.outages[0].to_s == 18);
  CHECK(timeline.outages[1].from_s == 100'000);
  CHECK(timeline.outages[1].count == 10'000);
  CHECK(timeline.outages[2].from_s == 500'000);
  CHECK(timeline.listed.size() == 51);
  CHECK(timeline.listed.back().began.elapsed_s == 150'000);
}

TEST_CASE("only a whole soak with no finding and no error passes") {
  made_up::soak good;
  good.run_until(5);
  CHECK(log_on_disk(good.ended()).markdown() ==
        has("**PASS** node1 ↔ node2, 2 NICs, for 5 s from 2026-01-31 12:00:00 UTC"));
  const verbench::error problem(verbench::failure::run_failed, "it broke");
  CHECK(log_on_disk(good.ended(problem)).markdown() == has("**FAIL**"));
  CHECK(log_on_disk(good.ended(problem)).markdown() == has("it broke"));
  CHECK(log_on_disk(good.ended(problem, true)).markdown() == has("**INCOMPLETE**"));
  for (const std::string& text : {good.text, made_up::soak().text, without_line(good.ended(), 3),
                                  without_line(good.ended(), 6)}) {
    CHECK(log_on_disk(text).markdown() == has("**INCOMPLETE**"));
    CHECK(log_on_disk(text).page().count("//*[contains(@class, 'good')]") == 0);
  }

  // The records decide, whatever the end record says.
  CHECK(log_on_disk(replaced_once(good.ended(), "380.0,", "1.0,")).markdown() == has("**FAIL**"));
  good.add({verbench::tools::results::soak_event_kind::corruption, 0, made_up::soak::at(5), 5,
            "byte 7"});
  const std::string killed = log_on_disk(good.run_until(8).text).markdown();
  CHECK(killed == has("**INCOMPLETE**"));
  CHECK(killed == has("mlx5_0 corrupted data 1 time"));
  CHECK(killed == has("| corruption | 3 s, no recovery | byte 7 |"));
}

TEST_CASE("a line may be cut at any byte, at the end or before a later soak") {
  made_up::soak soak(1);
  soak.run_until(2).flap(0, "größe \"a\"");
  const std::string later = made_up::soak(1).run_until(2).ended();
  const std::string cut = support::lines(soak.text).at(3);
  const std::string before = soak.text.substr(0, soak.text.find(cut));
  const auto read = [](const std::string& text) {
    const log_on_disk log(text);
    verbench::tools::file_reader file(log.path, "it");
    return verbench::tools::report::read_soaks({file, "it", [](const std::string& /*note*/) {}});
  };
  for (const std::string& line : {cut, support::lines(soak.text).at(2)}) {
    for (std::size_t length = 1; length < line.size(); ++length) {
      const auto soaks = read(fmt::format("{}{}{}{}", before, line.substr(0, length),
                                          length % 2 == 0 ? "\n" : "", later))
                             .soaks;
      REQUIRE(soaks.size() == 2);
      CHECK(soaks[0].word.text + soaks[1].word.text == "INCOMPLETEPASS");
      CHECK(soaks[0].first_reason == has("Line 4 is cut short"));
    }
  }
  for (const std::string& rest :
       {cut.substr(0, 40), cut.substr(0, 40) + std::string(99, '\0'), std::string(99, '\0')}) {
    const support::finished ran = log_on_disk(before + rest).report();
    CHECK(ran.exit_code == 0);
    CHECK(ran.out == has("Line 4 is cut short"));
    CHECK(ran.err == has("Line 4 is cut short"));
  }
  // Only the start of a second soak is left.
  const std::string shown = log_on_disk(later + later.substr(0, 50)).markdown();
  CHECK(shown == has("**INCOMPLETE**"));
  CHECK(shown == has("Line 5 is cut short: a soak began there"));
}

TEST_CASE("other damage exits 2 with its line, and leaves no report") {
  const std::string good = made_up::soak().run_until(2).flap(1).run_until(4).ended();
  const std::vector<std::string> lines = support::lines(good);
  const std::vector<std::array<std::string, 3>> damage{
      {lines[2], lines[2].substr(0, 60), "line 4: it continues a soak after line 3, which is cut"},
      {lines[2], "hello", "line 3: it is not valid JSON"},
      {lines[2], "[1]", "line 3: it is not a record"},
      {lines[2], lines[1], "line 3: it goes back to 0 s"},
      {lines[2], std::string(5 << 20, ' ') + 'x', "line 3: it is longer than the limit of 4 MiB"},
      {lines[0] + '\n', "", "line 1: it belongs to no soak"},
      {lines.back(), lines.back() + '\n' + lines[2], "line 9: it belongs to no soak"},
      {"[380.0,380.0]", "[380.0]", "line 2: gbps is an array, not one with an item for each of 2"},
      {"[380.0,", "[-1,", "line 2: gbps[0] is -1"},
      {"[380.0,", "[1e300,", "line 2: gbps[0] is 1e+300"},
      {"[5.0,", "[null,", "line 2: p50_us[0] is null"},
      {"01-31T12:00:01", "02-31T12:00:01", "line 2: time is"},
      {"\"nic\":1", "\"nic\":2", "line 4: nic is 2, not a number below 2"},
      {"\"outage\"", "\"outagf\"", "line 4: record is \"outagf\""},
      {"\"schema\":1", "\"schema\":2", "line 1: its schema is 2"},
  };
  for (const auto& [old, with, message] : damage) {
    const log_on_disk log(replaced_once(good, old, with));
    const support::finished ran = log.report("--csv -o " + log.folder / "out.csv");
    CHECK(ran.exit_code == 2);
    CHECK(ran.err == has(message));
    CHECK(std::distance(std::filesystem::directory_iterator(log.folder / ""), {}) == 1);
  }
}

TEST_CASE("the CSV has every interval, however the log is spaced, and also from a pipe") {
  made_up::soak soak;
  soak.next[0] = {0.5, 0};
  soak.next[1].counters = {{"ethtool/rx_prio3_pause", 12}, {"hw_counters/np_cnp_sent", 3}};
  soak.next[1].peer_counters = {{"hw_counters/out_of_sequence", 1}};
  const std::string text = soak.run_until(1).flap(0, "=down, \"hard\"").ended();
  const std::string csv = log_on_disk(text).report("--csv").out;
  const std::vector<std::string> lines = support::lines(csv);
  CHECK(lines.at(1) ==
        "interval,1,node1,node2,mlx5_0,1,mlx5_0,1,false,2026-01-31T12:00:01.000Z,1,1,0.5,0,,,,,,");
  CHECK(
      lines.at(2).ends_with(",1,1,380,100,5,9,20,ethtool/rx_prio3_pause=12 "
                            "hw_counters/np_cnp_sent=3,hw_counters/out_of_sequence=1,"));
  CHECK(lines.at(3).ends_with(R"(01.250Z,1.25,,,,,,,,,"'=down, ""hard""")"));
  CHECK(lines.at(4).ends_with("01.750Z,1.75,0.5,,,,,,,,"));
  CHECK(lines.back() == "verdict,1,node1,node2,,,,,,,,,,,,,,,,FAIL");

  // The writer's own layout takes the fast path, and any other the JSON parser.
  verbench::tools::results::soak_interval scanned;
  CHECK(scan_soak_interval(support::lines(text).at(1), 2, scanned));
  std::string respaced = "\xef\xbb\xbf";
  for (const std::string& line : support::lines(text))
    respaced += "{ " + line.substr(1) + "\r\n\r\n";
  const log_on_disk other(respaced);
  CHECK(support::run(
            {"sh", "-c", R"(cat "$1" | "$0" report /dev/stdin --csv)", verbench_path, other.path})
            .out == csv);
}

TEST_CASE("every soak of a log shows, and those that failed keep their charts") {
  std::string text = made_up::soak(8).run_until(2).flap(3).ended();
  for (int i = 0; i < 10; ++i) text += made_up::soak(8).run_until(2).ended();
  const log_on_disk log(text);
  const reading::page whole = log.page();
  CHECK(whole.text("//div[@class='verdict bad']/span") == "11 soaks: 1 FAIL, 10 PASS");
  CHECK(whole.count("/html/body/div[@class='table']//tbody/tr") == 11);
  CHECK(whole.each("//section/@id") == reading::texts{"soak-1", "soak-5", "soak-6", "soak-7",
                                                      "soak-8", "soak-9", "soak-10", "soak-11"});
  CHECK(log.markdown() == has("Soak 1: mlx5_3 had 1 outage"));
}

TEST_CASE("text in a log stays text") {
  const std::string odd = "<script>&|*\x1b[2J\n";
  auto start = made_up::soak::start_with(2);
  start.host = start.peer = start.nics[0].device = start.nics[0].peer_device = odd;
  start.limits.counters = {{odd, 1}};
  made_up::soak soak(start);
  soak.next[0].counters = {{odd, 5}};
  const std::string text = soak.run_until(2).flap(0, odd).ended();
  for (const std::string& each : {text, text + text}) {
    const log_on_disk log(each);
    CHECK(log.page().count("//script") == 0);
    CHECK(log.page().text("//body") == has("<script>&|*"));
    CHECK(log.markdown() == has(R"(\<script\>\&\|\*)"));
    for (const std::string& shown : {log.markdown(), log.report("--csv").out})
      CHECK_FALSE(support::contains(shown, "\x1b"));
    CHECK_FALSE(support::contains(log.markdown(), "<script>"));
  }
}

TEST_CASE("a comparison and a trend refuse a soak's log by name, and -o does not replace one") {
  const std::string text = made_up::soak().run_until(2).ended();
  const log_on_disk log(text);
  const log_on_disk other(text);
  for (const support::finished& ran :
       {log.report("--csv " + other.path), log.report("--csv --baseline " + other.path),
        log.report(fmt::format("--csv {0} {0}", other.path)),
        support::run({verbench_path, "compare", log.path, other.path})}) {
    CHECK(ran.exit_code == 2);
    CHECK(ran.err == has("soak.jsonl' is the log of a soak"));
  }
  CHECK(log.report("-o " + other.path).exit_code == 2);
  CHECK(support::contents_of(other.path) == text);
}
