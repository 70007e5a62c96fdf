// Every line that looks like a row is either used or named, in logs that are made up from a seed.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "compare/made_up_text.hpp"
#include "compare/samples.hpp"

namespace made_up_text {
namespace {

using verbench::tools::results::figure;
using verbench::tools::results::saved_result;

/// Each row has a size of its own, by which it is known again.
struct true_row {
  std::string host;
  figure which;
  double value;
};

struct log_line {
  std::string text;
  std::uint64_t size = 0;  ///< 0 unless it is a row.
};

class made_up_log {
 public:
  explicit made_up_log(unsigned seed) : random_(seed) {
    std::vector<std::vector<log_line>> hosts(1 + below(3));
    for (std::size_t i = 0; i < hosts.size(); ++i) {
      const std::string host = i == 0 && below(2) == 0 ? "" : fmt::format("node{}", i);
      for (std::size_t runs = 1 + below(4); runs != 0; --runs) add_run(host, hosts[i]);
      std::ranges::reverse(hosts[i]);
    }
    while (!hosts.empty()) {
      const auto host = hosts.begin() + static_cast<std::ptrdiff_t>(below(hosts.size()));
      lines.push_back(host->back());
      host->pop_back();
      if (host->empty()) hosts.erase(host);
    }
  }

  /// As editors, pipes and other programs do.
  void damage() {
    for (std::size_t times = 1 + below(4); times != 0 && lines.size() > 1; --times) {
      const auto line = lines.begin() + static_cast<std::ptrdiff_t>(below(lines.size() - 1));
      switch (below(6)) {
        case 0: lines.erase(line); break;
        case 1: std::iter_swap(line, line + 1); break;
        case 2: line->text.insert(0, "user@login:~$ "); break;
        case 3: lines.insert(line, {rule.substr(0, 87)}); break;
        case 4: lines.insert(line, {" Completion with error at client"}); break;
        default: lines.erase(lines.begin(), line); break;
      }
    }
  }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const log_line& line : lines) all += line.text + '\n';
    return all;
  }

  std::vector<log_line> lines;
  std::map<std::uint64_t, true_row> rows;

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  void add_run(const std::string& host, std::vector<log_line>& into) {
    const auto add = [&](const std::string& text, std::uint64_t size = 0) {
      for (const std::string& line : support::lines(text)) {
        into.push_back({fmt::format("{}{}{}{}", host, host.empty() ? "" : ": ",
                                    below(8) == 0 ? "\x1B[0m" : "", line),
                        size});
      }
    };
    const std::size_t kind = below(5);
    const std::string device = fmt::format("mlx5_{}", below(2));
    const std::vector<std::string> starts{
        banner{.device = device}.text() + heading(below(2) == 0 ? "Gb/sec" : "MB/sec"),
        "$ ib_read_bw node9\n" + heading(),
        banner{"Send Latency Test", device}.text() + latency_heading,
        "# OSU MPI Bandwidth Test v7.4\n# Size Bandwidth (MB/s)\n",
        "# Benchmarking Bcast\n#bytes #repetitions t_min[usec] t_max[usec] t_avg[usec]\n"};
    add(starts[kind]);
    for (std::size_t count = 1 + below(4); count != 0; --count) {
      const std::uint64_t size = 1000 + rows.size();
      const double value = 1 + (static_cast<double>(below(2000)) / 100);
      const std::vector<std::string> texts{
          row(size, value), row(size, value),
          fmt::format("{} 1000 0.91 30.17 {:.2f} 22.22 0.10 25.01 30.17", size, value),
          fmt::format("{} {:.2f}", size, value * 125),
          fmt::format("{} 1000 0.91 30.17 {:.2f}", size, value)};
      const std::vector figures{figure::gbps, figure::gbps, figure::median_us, figure::gbps,
                                figure::mean_us};
      add(texts[kind], size);
      rows[size] = {host, figures[kind], value};
      if (below(6) == 0) add("Conflicting CPU frequency values detected: 1200.0 != 2400.0.");
    }
    if (kind <= 2) add(rule);
  }

  std::mt19937 random_;
};

/// Of notes that begin as in "lines 3-5, 9: left out".
std::set<std::size_t> lines_left_out(const saved_result& saved) {
  std::set<std::size_t> named;
  for (const std::string& note : saved.notes) {
    if (!support::contains(note, ": left out")) continue;
    std::istringstream list(note.substr(note.find(' ')));
    for (char after = ','; after == ',';) {
      std::size_t first = 0;
      list >> first >> after;
      std::size_t last = first;
      if (after == '-') list >> last >> after;
      while (first <= last) named.insert(first++);
    }
  }
  return named;
}

/// Returns how many rows were named and not used.
std::size_t check_rows(const made_up_log& log, const saved_result& saved, bool is_damaged) {
  std::set<std::uint64_t> used;
  for (const auto& test : saved.tests) {
    for (const auto& each : test.measurements) {
      const true_row& boolean = log.rows.at(each.size_bytes);
      REQUIRE(used.insert(each.size_bytes).second);
      REQUIRE(each[boolean.which].value_or(0) == doctest::Approx(boolean.value).epsilon(1e-3));
      if (!is_damaged)
        REQUIRE(verbench::tools::results::value_of(test.local, "host") == boolean.host);
    }
  }
  const std::set<std::size_t> named = lines_left_out(saved);
  for (std::size_t i = 0; i < log.lines.size(); ++i) {
    const std::uint64_t size = log.lines[i].size;
    if (size == 0) continue;
    INFO("line ", i + 1);
    REQUIRE(used.contains(size) != named.contains(i + 1));
  }
  return named.size();
}

}  // namespace

TEST_CASE("every row of a sound log is used, with its own figure and host") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    const made_up_log log(seed);
    INFO("seed ", seed, "\n", log.text());
    REQUIRE(check_rows(log, samples::parsed(log.text()), false) == 0);
  }
}

TEST_CASE("every row of a damaged log is used with its own figure, or is named") {
  constexpr unsigned logs = 600;
  unsigned refused = 0;
  unsigned with_rows_named = 0;
  for (unsigned seed = 0; seed < logs; ++seed) {
    made_up_log log(seed);
    log.damage();
    INFO("seed ", seed, "\n", log.text());
    if (samples::refusal_to_read(log.text()) != "no refusal") {
      ++refused;
    } else if (check_rows(log, samples::parsed(log.text()), true) != 0) {
      ++with_rows_named;
    }
  }
  // Refusing everything would keep the rule too.
  CHECK(refused < logs / 3);
  CHECK(with_rows_named > logs / 10);
}

}  // namespace made_up_text
