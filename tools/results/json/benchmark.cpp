
#include <algorithm>

#include "results/json/envelope.hpp"
#include "results/json/mix.hpp"

namespace verbench::tools::results {
namespace {

/// The poll delay is that of the slower side.
void read_timestamps(const json_node& parts, measurement& into) {
  const auto poll_delay = [&](std::string_view key) {
    return std::max(parts["client_poll_delay"][key].optional_number(),
                    parts["server_poll_delay"][key].optional_number());
  };
  into[figure::poll_delay_median_us] = poll_delay("median_us");
  into[figure::poll_delay_p99_us] = poll_delay("p99_us");
  into[figure::network_median_us] = parts["network_round_trip"]["median_us"].optional_number();
  into[figure::network_p99_us] = parts["network_round_trip"]["p99_us"].optional_number();
}

/// Losses add up over the directions, and the worst rate is that of the worse direction.
void read_direction(const json_node& flow, measurement& into) {
  if (const auto lost = flow["lost"].optional_number())
    into[figure::lost] = into[figure::lost].value_or(0) + *lost;
  const json_node seen = flow[flow["at_sender"] ? "at_sender" : "at_receiver"];
  if (const auto worst = seen["worst_messages_per_s"].optional_number()) {
    std::optional<double>& so_far = into[figure::worst_messages_per_s];
    so_far = std::min(so_far.value_or(*worst), *worst);
  }
  if (!seen["intervals"] || !into.intervals.empty()) return;
  seen["intervals"].each([&](const json_node& part) {
    into.intervals.push_back({part["duration_ns"].integer(), part["messages"].integer()});
  });
}

double time_lost_ns(const json_node& side) {
  // /proc/stat counts steal time in ticks, and the first tick may belong to the time before the
  // row.
  constexpr double steal_tick_ns = 10e6;
  // If the kernel does not report the wait, count each switch as one short time slice.
  constexpr double switch_ns = 1e6;
  const double waited = side["run_queue_wait_ns"]
                            ? side["run_queue_wait_ns"].number()
                            : side["involuntary_switches"].number() * switch_ns;
  const double stolen =
      std::max(side["steal_ns"].optional_number().value_or(0) - steal_tick_ns, 0.0);
  return waited + stolen;
}

/// Finds the enumerator, from 0 to `last`, whose name is `word`.
template <class Axis>
Axis parse_axis(const json_node& word, Axis last) {
  const std::string found = word.text();
  for (int i = 0; i <= static_cast<int>(last); ++i) {
    if (found == name(static_cast<Axis>(i))) return static_cast<Axis>(i);
  }
  word.throw_expected("one that this release knows");
}

double line_rate_of(const json_node& document, const facts& options) {
  const double queue_pairs = document["options"]["queue_pairs"].optional_number().value_or(1);
  const auto rate_at = [&](const json_node& end) -> std::optional<double> {
    const std::optional<double> whole = end["line_rate_gbps"].optional_number();
    const std::optional<double> member = end["bond_member_gbps"].optional_number();
    return whole && member ? std::min(*whole, *member * queue_pairs) : whole;
  };
  const double local = rate_at(document["local"]).value_or(0);
  double rate = std::min(local, rate_at(document["peer"]).value_or(local));
  for (const char* doubling : {"bidirectional", "dual_port"}) {
    if (value_of(options, doubling) == "true") rate *= 2;
  }
  return rate;
}

test_memory memory_in(const json_node& document, verb_kind verb, const facts& options) {
  const bool is_client = document["role"].text_or_empty() != name(role::server);
  const bool is_requester = is_client != (value_of(options, "reversed") == "true");
  return test_memory::of(verb, read_memory(document[is_requester ? "local" : "peer"]),
                         read_memory(document[is_requester ? "peer" : "local"]));
}

/// A run that was stopped does not show that its link is bad.
bool skip_if_interrupted(saved_test& test) {
  if (test.outcome != verdict::fail || !test.reason.ends_with("interrupted")) return false;
  test.outcome = verdict::skip;
  return true;
}

/// Keeps a test from matching one of another NIC, or of another number of NICs.
void add_to_name(saved_test& test, const std::string& suffix) {
  test.variant += suffix;
  test.name = test.memory.labelled(test.variant);
}

}  // namespace

void read_benchmark(const json_node& document, saved_result& into) {
  if (skip_if_interrupted(into.tests.emplace_back(read_benchmark_test(document))))
    into.finished = false;
  for (nic_test& each : read_nic_tests(document)) into.tests.push_back(std::move(each.test));
}

std::vector<nic_test> read_nic_tests(const json_node& document) {
  std::vector<nic_test> found;
  if (!document["nics"]) return found;
  document["nics"].each([&](const json_node& run) {
    nic_test next{run["local"]["device"].text(), read_benchmark_test(run)};
    if (const std::uint64_t port = run["local"]["port"].integer(); port != 1)
      next.nic += ':' + std::to_string(port);
    add_to_name(next.test, " on " + next.nic);
    skip_if_interrupted(next.test);
    found.push_back(std::move(next));
  });
  return found;
}

saved_test read_benchmark_test(const json_node& document) {
  saved_test test;
  const json_node variant = document["variant"];
  test.connection = variant["connection"].text();
  test.options = document["options"].members_as_text();
  const bool is_mix = variant["verb"].text() == "mix";
  // A mix can move data both ways, so its client's memory counts as the source, as a write's does.
  const verb_kind verb =
      is_mix ? verb_kind::write : parse_axis(variant["verb"], verb_kind::write_imm);
  const test_mode mode =
      variant["mode"] ? parse_axis(variant["mode"], test_mode::flow_rules) : test_mode::plain;
  if (is_mix) {
    read_mix(document, test);
  } else {
    name_test(test, parse_axis(variant["test"], test_kind::bandwidth), verb, mode);
  }
  test.memory = memory_in(document, verb, test.options);
  add_to_name(test, document["nics"] ? " summed over NICs" : "");
  const run_status status = status_in(document);
  if (status != run_status::ok) {
    const bool failed = status == run_status::failed || status == run_status::missed_limit;
    test.outcome = failed ? verdict::fail : verdict::skip;
  }
  if (status == run_status::unfinished) test.reason = "it did not finish";
  if (const json_node problem = document["error"]) {
    test.status = problem["exit_code"].exit_status();
    test.reason = problem["cause"].text();
  }
  test.line_rate_gbps = line_rate_of(document, test.options);
  const double other_load = document["other_load"].optional_number().value_or(0);
  if (!is_mix) {
    document["rows"].each([&](const json_node& row) {
      test.measurements.push_back(read_measurement(row, other_load));
    });
  }
  mark_shared_connection(test.measurements);
  return test;
}

void read_latency(const json_node& latency, measurement& into) {
  for (const figure_info& entry : all_figures) {
    if (entry.tests == figure_scope::latency)
      into[entry.which] = latency[entry.key].optional_number();
  }
  if (!latency["histogram"]) return;
  latency["histogram"].each([&](const json_node& bucket) {
    into.histogram.push_back({bucket["us"].number(), bucket["count"].integer()});
  });
}

void read_bandwidth(const json_node& bandwidth, measurement& into) {
  for (const figure which : {figure::bytes_per_s, figure::messages_per_s,
                             figure::peak_messages_per_s, figure::share_of_line_rate})
    into[which] = bandwidth[info_of(which).key].optional_number();
  if (const auto average = into[figure::bytes_per_s]) into[figure::gbps] = gbps_of(*average);
  if (const auto peak = bandwidth["peak_bytes_per_s"].optional_number())
    into[figure::peak_gbps] = gbps_of(*peak);
}

measurement read_measurement(const json_node& row, double other_load) {
  measurement found{row["size_bytes"].integer(), row["iterations"].integer()};
  read_latency(row["latency"], found);
  read_timestamps(row["nic_timestamps"], found);
  read_bandwidth(row["bandwidth"], found);
  read_direction(row["from_client"], found);
  read_direction(row["from_server"], found);
  found[figure::cpu_share] = row["cpu_share"].optional_number();
  const json_node cost = row["cpu_ns_per_message"];
  found[figure::client_cpu_ns_per_message] = cost["client"].optional_number();
  found[figure::server_cpu_ns_per_message] = cost["server"].optional_number();
  for (const json_node& side : {row["disturbance"]["client"], row["disturbance"]["server"]}) {
    const double elapsed_ns = side ? side["elapsed_ns"].number() : 0;
    if (elapsed_ns == 0) continue;  // This side was passive, or did not report.
    const double share = std::min(time_lost_ns(side) / elapsed_ns, 1.0);
    // Even a loop that keeps its CPU shares caches, memory and perhaps a core with other programs.
    const double shared = std::min(other_load, 1.0) / 2;
    found.disturbance = std::max({found.disturbance.value_or(0), share, shared});
  }
  return found;
}

}  // namespace verbench::tools::results
