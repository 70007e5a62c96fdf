#pragma once
// The parts of perftest's output, to build logs from.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "results/model/result.hpp"
#include "support/text.hpp"

namespace made_up_text {

inline const std::string rule = std::string(87, '-') + '\n';
inline const std::string waiting = "\n*****\n* Waiting for client to connect... *\n*****\n";
inline const std::string latency_heading =
    " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    "
    "t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec] \n";

struct banner {
  std::string title = "RDMA_Write BW Test";
  std::string device = "mlx5_0";
  bool of_client = true;

  [[nodiscard]] std::string text() const {
    return fmt::format(
        "{0}                    {1}\n"
        " Dual-port       : OFF\t\tDevice         : {2}\n"
        " Number of qps   : 1\t\tTransport type : IB\n"
        " Connection type : RC\t\tUsing SRQ      : OFF\n{3}"
        " Mtu             : 4096[B]\n"
        " Link type       : IB\n{0}",
        rule, title, device, of_client ? " TX depth        : 128\n" : "");
  }
};

/// Each end's queue pair has the number of its LID.
inline std::string addresses(int local, int remote) {
  return fmt::format(
      " local address: LID {0:#04x} QPN {0:#06x} PSN 0x5c1a2b\n"
      " remote address: LID {1:#04x} QPN {1:#06x} PSN 0x5c1a2b\n{2}",
      local, remote, rule);
}

inline std::string heading(std::string_view unit = "Gb/sec") {
  return fmt::format(" #bytes     #iterations    BW peak[{0}]    BW average[{0}]   MsgRate[Mpps]\n",
                     unit);
}

inline std::string row(std::uint64_t size, double gbps) {
  return fmt::format(" {:<7}    5000       {:<7.2f}     {:<7.2f}\t\t   {:.6f}\n", size, gbps + 0.25,
                     gbps, gbps * 1e3 / 8 / static_cast<double>(size));
}

inline std::string table(double gbps) { return heading() + row(65536, gbps) + rule; }

inline std::string prefixed(std::string_view prefix, const std::string& text) {
  std::string all;
  for (const std::string& line : support::lines(text)) all += fmt::format("{}{}\n", prefix, line);
  return all;
}

/// A line of each in turn.
inline std::string interleaved(const std::string& one, const std::string& other) {
  const std::vector<std::string> first = support::lines(one);
  const std::vector<std::string> second = support::lines(other);
  std::string all;
  for (std::size_t i = 0; i < first.size() || i < second.size(); ++i) {
    if (i < first.size()) all += first[i] + '\n';
    if (i < second.size()) all += second[i] + '\n';
  }
  return all;
}

/// Each test with its Gb/s or microseconds, as in "ib_write_bw RC: 80 81; osu_bw: FAIL 12".
inline std::string summary_of(const verbench::tools::results::saved_result& saved) {
  using verbench::tools::results::figure;
  std::string text;
  for (const auto& test : saved.tests) {
    text += fmt::format("{}{}:{}", text.empty() ? "" : "; ", test.name,
                        test.outcome == verbench::tools::results::verdict::pass ? "" : " FAIL");
    for (const auto& each : test.measurements) {
      auto value = each[figure::gbps];
      if (!value) value = each[figure::median_us];
      if (!value) value = each[figure::mean_us];
      text += value ? fmt::format(" {:.4g}", *value) : " none";
    }
  }
  return text;
}

}  // namespace made_up_text
