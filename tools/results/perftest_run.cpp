#include "results/perftest_run.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/error.hpp>

#include "results/names.hpp"

namespace verbench::tools::results {
namespace {

constexpr auto verb_titles = std::to_array<std::pair<std::string_view, verb_kind>>({
    {"Send", verb_kind::send},
    {"Send_imm", verb_kind::send_imm},
    {"RDMA_Write", verb_kind::write},
    {"RDMA_Write_imm", verb_kind::write_imm},
    {"RDMA_Read", verb_kind::read},
    {"Atomic", verb_kind::fetch_add},
});

/// The banner's labels, and the keys of the JSON's `options` that mean the same.
constexpr auto option_labels = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"Dual-port", "dual_port"},
    {"Number of qps", "queue_pairs"},
    {"Using SRQ", "shared_receives"},
    {"PCIe relax order", "relaxed_ordering"},
    {"TX depth", "tx_depth"},
    {"RX depth", "rx_depth"},
    {"Post List", "post_list"},
    {"Recv Post List", "receive_list"},
    {"CQ Moderation", "signal_interval"},
    {"Mtu", "mtu_bytes"},
    {"Max inline data", "inline_bytes"},
    {"Outstand reads", "outstanding_reads"},
    {"rdma_cm QPs", "rdma_cm_queue_pairs"},
    {"TOS", "type_of_service"},
});

constexpr std::array counted_latency_columns{figure::min_us,  figure::max_us,   figure::median_us,
                                             figure::mean_us, figure::stdev_us, figure::p99_us,
                                             figure::p99_9_us};
constexpr std::array timed_latency_columns{figure::mean_us, figure::round_trips_per_s};
constexpr std::size_t bandwidth_columns = 3;

bool has_word(words line, std::string_view word) {
  return std::ranges::find(line, word) != line.end();
}

void set_fact(facts& known, std::string_view key, std::string_view value) {
  const auto found = std::ranges::find(known, key, &facts::value_type::first);
  if (found == known.end()) {
    known.emplace_back(key, value);
  } else {
    found->second = value;
  }
}

std::string_view as_in_json(std::string_view value) {
  if (value == "ON") return "true";
  if (value == "OFF" || value == "Unsupported") return "false";
  return value.substr(0, value.find("[B]"));
}

template <class Number>
std::optional<Number> number_in(std::string_view word) {
  Number value{};
  const auto [end, problem] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (problem != std::errc{} || end != word.data() + word.size()) return std::nullopt;
  return value;
}

/// Every figure is printed with two decimals or six, so fewer show a cut.
double figure_in(std::string_view word) {
  const std::optional<double> value = number_in<double>(word);
  const std::size_t point = word.find('.');
  if (!value || *value < 0 || point == std::string_view::npos || word.size() - point <= 2)
    detail::refuse(fmt::format("the row is truncated or damaged at '{}'", word.substr(0, 40)));
  return *value;
}

double unit_in(words header) {
  // Releases that say MB/sec mean 2^20 bytes too.
  if (has_word(header, "average[MB/sec]") || has_word(header, "average[MiB/sec]")) return 1U << 20U;
  if (has_word(header, "average[Gb/sec]")) return 1e9 / 8;
  detail::refuse("the header is truncated, or its unit is not MB/sec, MiB/sec or Gb/sec");
}

void read_bandwidth_columns(words columns, double unit_bytes_per_s, measurement& into) {
  const double peak = figure_in(columns[0]) * unit_bytes_per_s;
  const double average = figure_in(columns[1]) * unit_bytes_per_s;
  const double messages_per_s = figure_in(columns[2]) * 1e6;
  const auto size = static_cast<double>(into.size_bytes);
  // At small sizes the average has a digit or two, and the message rate has those that it lost.
  const bool agree = std::abs((messages_per_s * size) - average) <= 0.005 * unit_bytes_per_s;
  const double bytes_per_s = agree ? messages_per_s * size : average;
  into[figure::bytes_per_s] = bytes_per_s;
  into[figure::gbps] = gbps_of(bytes_per_s);
  into[figure::messages_per_s] = messages_per_s;
  // A peak that was not measured is printed as 0.
  if (peak == 0 || size == 0) return;
  into[figure::peak_gbps] = gbps_of(peak);
  into[figure::peak_messages_per_s] = peak / size;
}

}  // namespace

std::optional<perftest_run> perftest_run::titled(words line) {
  const bool latency = has_word(line, "Latency");
  if (line.empty() || line.back() != "Test" || !(latency || has_word(line, "BW")))
    return std::nullopt;
  for (const auto& [title, verb] : verb_titles) {
    if (line.front() != title) continue;
    perftest_run run(latency ? test_kind::latency : test_kind::bandwidth,
                     has_word(line, "CMP_AND_SWAP") ? verb_kind::compare_swap : verb);
    const auto said = [&](std::string_view word) {
      return has_word(line, word) ? "true" : "false";
    };
    // The banner mentions the last three only where they are in use.
    run.options_ = {{"bidirectional", said("Bidirectional")},
                    {"multicast", said("Multicast")},
                    {"forwarding", said("forwarding")},
                    {"events", "false"},
                    {"post_list", "1"},
                    {"receive_list", "1"}};
    return run;
  }
  return std::nullopt;
}

void perftest_run::read(words line) {
  // What follows the first table is that of --report-both, which the first has summed.
  if (line.empty() || stage_ == stage::done) return;
  if (line.front() == "#bytes") {
    read_header(line);
  } else if (stage_ == stage::banner) {
    read_settings(line);
  } else if (line.front().starts_with("-----")) {
    // After a list of samples, a rule and the header come again.
    if (!rows_.empty() && !in_samples_) stage_ = stage::done;
  } else if (line.front() == "#,") {
    if (has_word(line, "cycles")) detail::refuse("the table is in cycles", "run it without -C");
    in_samples_ = true;
  } else if (number_in<std::uint64_t>(line.front())) {
    read_row(line);
  }
}

bool perftest_run::is_passive() const {
  return kind_ == test_kind::latency && fetches(verb_) && !posts_requests();
}

bool perftest_run::posts_requests() const { return !value_of(options_, "tx_depth").empty(); }

saved_test perftest_run::test() const {
  saved_test made;
  made.connection = connection_;
  made.options = options_;
  made.measurements = rows_;
  name_test(made, kind_, verb_);
  return made;
}

/// A line holds one or two of "label : value", where only the label may have several words.
void perftest_run::read_settings(words line) {
  if (line.front() == "Test" && has_word(line, "events.")) set_fact(options_, "events", "true");
  std::size_t start = 0;
  for (std::size_t at = 0; at + 1 < line.size(); ++at) {
    if (at < start || !line[at].ends_with(':')) continue;
    std::string label = fmt::format("{}", fmt::join(line.subspan(start, at + 1 - start), " "));
    label.erase(label.find_last_not_of(" :") + 1);
    read_setting(label, line[at + 1]);
    start = at + 2;
  }
}

void perftest_run::read_setting(std::string_view label, std::string_view value) {
  for (const auto& [known, key] : option_labels) {
    if (label == known) set_fact(options_, key, as_in_json(value));
  }
  if (label == "Connection type") connection_ = value;
  if (label == "ibv_wr* API")
    set_fact(options_, "posting", value == "ON" ? "ibv_wr" : "ibv_post_send");
  if (label == "Device") set_fact(local_, "device", value);
  if (label == "GID index") set_fact(local_, "gid_index", value);
  if (label == "Transport type" && value == "IW") set_fact(local_, "network", "iWARP");
  if (label == "Link type" && value_of(local_, "network").empty())
    set_fact(local_, "network", value == "Ethernet" ? "RoCE" : "InfiniBand");
}

void perftest_run::read_header(words line) {
  stage_ = stage::table;
  in_samples_ = false;
  has_service_level_ = has_word(line, "#sl");
  timed_ = has_word(line, "tps");
  if (kind_ == test_kind::bandwidth) unit_bytes_per_s_ = unit_in(line);
}

void perftest_run::read_row(words line) {
  const std::size_t counts = has_service_level_ ? 3 : 2;
  // Other programs' lines may begin with a number too, but go on with words.
  if (line.size() > 1 && !number_in<std::uint64_t>(line[1])) return;
  const std::span<const figure> latency_columns =
      timed_ ? std::span<const figure>(timed_latency_columns) : counted_latency_columns;
  const bool latency = kind_ == test_kind::latency;
  if (line.size() < counts + (latency ? latency_columns.size() : bandwidth_columns))
    detail::refuse("the row is truncated");

  measurement& found = rows_.emplace_back();
  found.size_bytes = number_in<std::uint64_t>(line[0]).value_or(0);
  found.iterations = number_in<std::uint64_t>(line[counts - 1]).value_or(0);
  const words columns = line.subspan(counts);
  if (!latency) return read_bandwidth_columns(columns, unit_bytes_per_s_, found);
  for (std::size_t i = 0; i < latency_columns.size(); ++i)
    found[latency_columns[i]] = figure_in(columns[i]);
}

}  // namespace verbench::tools::results
