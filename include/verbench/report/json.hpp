#pragma once
// A result as the JSON that --json writes, and that `verbench compare` and `report` read.
// This is the only header that needs nlohmann-json, so verbench.hpp leaves it out.
// docs/results.md describes every key. Add keys, and never change one.
//
//   std::ofstream("run.json") << report::dump(report::as_json(run));

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>

#include <verbench/config/option_table.hpp>
#include <verbench/error.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/measure/roce.hpp>
#include <verbench/report/outcome.hpp>
#include <verbench/verbs/address.hpp>
#include <verbench/version.hpp>

// Objects are filled key by key, which compiles far faster than nested initializer lists.
namespace verbench::detail {

using json = nlohmann::ordered_json;

template <class T>
json or_null(const std::optional<T>& value) {
  return value ? json(*value) : json();
}

template <class T>
json or_null(const T& value) {
  return json(value);
}

/// Null in place of 0, an empty string or an empty list.
template <class T>
json null_if_unset(const T& value) {
  return value == T{} ? json() : json(value);
}

inline json to_object(const std::vector<counter>& counters) {
  json out = json::object();
  for (const counter& each : counters) out[each.name] = each.increase;
  return out;
}

inline json to_object(const std::optional<pause_figures>& pauses) {
  json out;
  if (!pauses) return out;
  out["frames"] = pauses->frames;
  out["duration_us"] = or_null(pauses->duration_us);
  out["priorities"] = pauses->priorities;
  return out;
}

inline json to_object(const roce_figures& end) {
  json out;
  out["paused_by_network"] = to_object(end.paused_by_network);
  out["paused_network"] = to_object(end.paused_network);
  out["ecn_marked_packets"] = or_null(end.ecn_marked_packets);
  out["cnps_sent"] = or_null(end.cnps_sent);
  out["cnps_handled"] = or_null(end.cnps_handled);
  out["cnps_ignored"] = or_null(end.cnps_ignored);
  out["sent_priority"] = or_null(end.sent_priority);
  out["received_priority"] = or_null(end.received_priority);
  return out;
}

inline json to_object(const throughput& side) {
  json out;
  out["start_ns"] = side.start_ns;
  out["duration_ns"] = side.duration_ns;
  out["messages"] = side.messages;
  out["messages_per_s"] = side.average_per_s();
  out["peak_messages_per_s"] = side.peak_per_s;
  out["worst_messages_per_s"] = side.worst_per_s();
  json& intervals = out["intervals"] = json::array();
  for (const interval& part : side.intervals)
    intervals.push_back({{"duration_ns", part.duration_ns}, {"messages", part.messages}});
  return out;
}

inline json to_object(const traffic& flow) {
  json out;
  out["warmup"] = flow.warmup;
  out["sent"] = flow.sent;
  out["delivered"] = or_null(flow.delivered);
  out["lost"] = or_null(flow.lost());
  out["intact_bytes"] = or_null(flow.intact_bytes);
  out["atomic_counter"] = or_null(flow.atomic_counter);
  out["at_sender"] = flow.at_sender ? to_object(*flow.at_sender) : json();
  out["at_receiver"] = flow.at_receiver ? to_object(*flow.at_receiver) : json();
  out["messages_per_s_by_port"] = null_if_unset(flow.messages_per_s_by_port);
  return out;
}

inline json to_object(const latency_figures& time) {
  json out;
  out["quantity"] = time.halved ? "half_round_trip" : "round_trip";
  out["samples"] = time.samples;
  out["min_us"] = time.min_us;
  out["max_us"] = time.max_us;
  out["median_us"] = time.median_us;
  out["mean_us"] = time.mean_us;
  out["stdev_us"] = time.stdev_us;
  out["p99_us"] = time.p99_us;
  out["p99_9_us"] = time.p99_9_us;
  out["round_trips_per_s"] = time.round_trips_per_s;
  json& buckets = out["histogram"] = json::array();
  for (const histogram_bucket& bucket : time.histogram)
    buckets.push_back({{"us", bucket.us}, {"count", bucket.count}});
  out["samples_us"] = null_if_unset(time.samples_us);
  return out;
}

inline json to_object(const delay_figures& time) {
  json out;
  out["samples"] = time.samples;
  out["negative_samples"] = time.negative_samples;
  out["min_us"] = time.min_us;
  out["max_us"] = time.max_us;
  out["median_us"] = time.median_us;
  out["mean_us"] = time.mean_us;
  out["p99_us"] = time.p99_us;
  out["p99_9_us"] = time.p99_9_us;
  out["clock_uncertainty_us"] = or_null(time.clock_uncertainty_us);
  return out;
}

inline json to_object(const bandwidth_figures& rate) {
  json out;
  out["bytes_per_s"] = rate.bytes_per_s;
  out["peak_bytes_per_s"] = rate.peak_bytes_per_s;
  out["messages_per_s"] = rate.messages_per_s;
  out["peak_messages_per_s"] = rate.peak_messages_per_s;
  out["share_of_line_rate"] = or_null(rate.share_of_line_rate);
  return out;
}

inline json to_object(const disturbance& seen) {
  json out;
  out["elapsed_ns"] = seen.elapsed_ns;
  out["involuntary_switches"] = seen.involuntary_switches;
  out["run_queue_wait_ns"] = or_null(seen.run_queue_wait_ns);
  out["steal_ns"] = or_null(seen.steal_ns);
  return out;
}

template <class T>
json to_object(const std::optional<T>& part) {
  return part ? to_object(*part) : json();
}

inline json to_object(const timestamp_figures& parts) {
  json out;
  out["client_poll_delay"] = to_object(parts.client_poll_delay);
  out["server_poll_delay"] = to_object(parts.server_poll_delay);
  out["responder_turnaround"] = to_object(parts.responder_turnaround);
  out["network_round_trip"] = to_object(parts.network_round_trip);
  return out;
}

inline json to_object(const gpu_link& link) {
  json out;
  out["pci_address"] = link.pci_address;
  out["lanes"] = link.lanes;
  out["max_lanes"] = link.max_lanes;
  out["gt_per_s"] = link.gt_per_s;
  out["gbps"] = link.gbps;
  return out;
}

inline json to_object(const gpu_path& path) {
  json out;
  out["distance"] = path.distance == pci_distance::unknown ? json() : json(name(path.distance));
  out["virtual_machine"] = path.virtual_machine;
  out["acs_redirects"] = or_null(path.acs_redirects);
  out["acs_bridge"] = null_if_unset(path.acs_bridge);
  out["ats"] = or_null(path.ats);
  out["iommu_translates"] = or_null(path.iommu_translates);
  out["bar1_bytes"] = or_null(path.bar1_bytes);
  out["narrowest_link"] = path.narrowest_link ? to_object(*path.narrowest_link) : json();
  out["loaded_link"] = path.loaded_link ? to_object(*path.loaded_link) : json();
  return out;
}

inline json to_object(const memory_info& memory) {
  json out;
  out["kind"] = name(memory.kind);
  out["registration"] = name(memory.registration);
  if (!memory.on_device()) return out;
  out["gpu"] = or_null(memory.ordinal);
  out["gpu_name"] = null_if_unset(memory.gpu_name);
  out["pci_address"] = null_if_unset(memory.pci_address);
  out["driver"] = null_if_unset(memory.driver_version);
  out["allocation"] = null_if_unset(memory.allocation);
  out["path"] = to_object(memory.path);
  out["arrival"] = memory.loopback_read_us ? json("loopback_read") : json();
  out["loopback_read_us"] = or_null(memory.loopback_read_us);
  return out;
}

inline json to_object(const class_figures& each) {
  json out;
  out["verb"] = name(each.of.verb);
  out["size_bytes"] = each.of.size;
  out["weight"] = each.of.weight;
  out["messages"] = each.messages;
  out["messages_per_s"] = each.messages_per_s;
  out["bytes_per_s"] = each.bytes_per_s();
  out["latency"] = to_object(each.latency);
  return out;
}

inline json to_object(const load_figures& load) {
  json out;
  out["offered_per_s"] = load.offered_per_s;
  out["share_of_highest"] = or_null(load.share_of_highest);
  out["unsent"] = load.unsent;
  out["overloaded"] = load.overloaded;
  out["slo_us"] = or_null(load.slo_us);
  out["meets_slo"] = or_null(load.meets_slo);
  out["refines_slo"] = load.refines_slo;
  return out;
}

inline json to_object(const probe_figures& probe) {
  json out;
  out["verb"] = name(probe.of.verb);
  out["size_bytes"] = probe.of.size;
  out["latency"] = to_object(probe.latency);
  out["idle_latency"] = to_object(probe.idle_latency);
  return out;
}

inline json to_object(const row& done) {
  json out;
  out["size_bytes"] = done.size;
  out["round"] = done.round;
  out["iterations"] = done.iterations;
  out["latency"] = to_object(done.latency);
  out["bandwidth"] = to_object(done.bandwidth);
  out["from_client"] = to_object(done.from_client);
  out["from_server"] = to_object(done.from_server);
  out["cpu_share"] = done.cpu_share;
  out["cpu_ns_per_message"]["client"] = or_null(done.cpu_per_message.client_ns);
  out["cpu_ns_per_message"]["server"] = or_null(done.cpu_per_message.server_ns);
  out["disturbance"]["client"] = to_object(done.client_disturbance);
  out["disturbance"]["server"] = to_object(done.server_disturbance);
  out["counters"] = to_object(done.counters);
  out["nic_timestamps"] = done.nic_timestamps ? to_object(*done.nic_timestamps) : json();
  json& classes = out["classes"];
  for (const class_figures& each : done.classes) classes.push_back(to_object(each));
  out["load"] = done.load ? to_object(*done.load) : json();
  out["probe"] = done.probe ? to_object(*done.probe) : json();
  return out;
}

}  // namespace verbench::detail

namespace verbench::report {

using json = nlohmann::ordered_json;

// For keys of your own: the value, or null if it is empty.
using detail::null_if_unset;
using detail::or_null;

/// The keys that every kind of result file starts with. A `name` goes under the key `kind`.
inline json envelope(const std::string& kind, const outcome& end, std::string_view name = {}) {
  json out;
  out["schema"] = 1;
  out["kind"] = kind;
  out["verbench"] = version;
  if (!name.empty()) out[kind] = name;
  out["started"] = end.started_utc();
  out["status"] = end.status.empty() ? status_of(end.problem) : end.status;
  json& described = out["error"];
  if (end.problem != nullptr) {
    const error problem = detail::error_of(*end.problem);
    described["cause"] = problem.cause();
    described["remedy"] = problem.remedy();
    described["exit_code"] = static_cast<int>(problem.kind());
  }
  return out;
}

/// The "options" object.
inline json as_json(const settings& chosen) {
  json out;
  for (const option_descriptor& option : option_table) {
    if (option.json.key.empty()) continue;
    out[std::string(option.json.key)] = std::visit(
        [&](auto setting) { return detail::or_null(chosen.*setting); }, option.json.setting);
  }
  // These two keys have another form than their settings.
  out["taper_bytes"] = detail::null_if_unset(chosen.taper_bytes);
  out["events"] = chosen.completion_vector.has_value();
  // These are written as their flags take them.
  out["access"] = chosen.access ? json(name(*chosen.access)) : json();
  out["mix"] = detail::null_if_unset(to_text(chosen.mix));
  out["load"] = chosen.load_sweep ? json("sweep") : detail::or_null(chosen.load_per_s);
  out["arrivals"] = chosen.arrivals ? json(name(*chosen.arrivals)) : json();
  out["slo"] = chosen.slo ? json(to_text(*chosen.slo)) : json();
  out["probe"] = chosen.probe ? json(verb_and_size(*chosen.probe)) : json();
  out["probe_qp"] = chosen.probe ? json(chosen.probe_queue_pairs != 0 ? "own" : "same") : json();
  // The rest are what set-up found or chose, and match no single option.
  out["cycle_bytes"] = chosen.cycle_bytes;
  out["posting"] = chosen.extended_posting ? "ibv_wr" : "ibv_post_send";
  if (chosen.direct_posting) out["posting"] = "direct";
  out["rdma_cm_queue_pairs"] = chosen.rdma_cm_queue_pairs;
  out["credits"] = chosen.credits;
  out["relaxed_ordering"] = chosen.relaxed_ordering;
  out["bound_to_numa_node"] = chosen.bound_to_numa_node;
  out["last_byte_in_order"] = detail::or_null(chosen.last_byte_in_order);
  out["out_of_order"] = chosen.out_of_order;
  out["paced"] = chosen.paced;
  out["offered_load"] = chosen.offered_load;
  out["thread_cores"] = detail::null_if_unset(chosen.thread_cores);
  out["thread_domains"] = chosen.thread_domains;
  out["single_threaded_cqs"] = chosen.single_threaded_cqs;
  out["lock_free_polling"] = chosen.lock_free_polling;
  return out;
}

/// The "latency" object of a row.
inline json as_json(const latency_figures& time) { return detail::to_object(time); }

/// A host and its port, without what belongs to one run. Null if no device was opened.
inline json as_json(const host& end) {
  json out;
  if (end.device.empty()) return out;
  out["host"] = end.name;
  out["kernel"] = end.kernel;
  out["rdma_core"] = detail::null_if_unset(end.rdma_core);
  out["driver"] = detail::null_if_unset(end.driver);
  out["verbench"] = end.verbench_version;
  out["device"] = end.device;
  out["port"] = end.device_port;
  out["firmware"] = end.firmware;
  out["vendor_id"] = end.vendor_id;
  out["part_id"] = end.part_id;
  out["network"] = end.network();
  out["software"] = end.software;
  out["line_rate_gbps"] = detail::null_if_unset(end.line_rate_gbps);
  out["bond_member_gbps"] = detail::null_if_unset(end.bond_member_gbps);
  out["pcie_gbps"] = detail::null_if_unset(end.pcie_gbps);
  out["pcie_bridge"] = detail::null_if_unset(end.pcie_bridge);
  out["pci_address"] = detail::null_if_unset(end.pci_address);
  out["numa_node"] = detail::or_null(end.numa_node);
  out["cpu_governor"] = detail::null_if_unset(end.cpu_governor);
  return out;
}

/// The "local" or "peer" object of a run.
inline json as_json(const host& end, const addressing& address) {
  json out = as_json(end);
  if (out.is_null()) return out;
  out.erase("cpu_governor");  // In a run's file it follows "far_from_device".
  out["far_from_device"] = end.far_from_device;
  out["cpu_governor"] = detail::null_if_unset(end.cpu_governor);
  out["counters"] = detail::to_object(end.counters);
  out["stuck_counters"] = end.stuck_counters;
  out["traffic_class"] = detail::or_null(end.traffic_class);
  out["dscp"] = end.traffic_class ? json(dscp_of_traffic_class(*end.traffic_class)) : json();
  out["lid"] = address.lid;
  out["gid_index"] = detail::or_null(address.gid_index);
  out["gid"] = address.gid_index ? json(detail::to_text(address.gid)) : json();
  out["memory"] = detail::to_object(end.memory);
  return out;
}

/// A whole result file. For a run that threw, pass the exception in `end`, with the rows so far or
/// with a result that holds only `variant`. `other_load` is the share of the host's CPUs, from 0
/// to 1, that other processes wanted during the run.
inline json as_json(const result& run, const outcome& end = {},
                    std::optional<double> other_load = {}) {
  json out = envelope("benchmark", end);
  out["role"] = name(run.side);
  out["variant"]["test"] = name(run.variant.test);
  out["variant"]["verb"] = name(run.variant.verb);
  out["variant"]["connection"] = name(run.variant.connection);
  out["variant"]["exchange"] = detail::null_if_unset(run.exchange);
  out["variant"]["mode"] = name(run.settings.mode);
  out["options"] = run.settings.sizes.empty() ? json() : as_json(run.settings);
  out["local"] = as_json(run.local, run.local_address);
  out["peer"] = as_json(run.peer, run.peer_address);
  for (const char* const side : {"local", "peer"}) {
    if (run.settings.sizes.empty() && !out[side].is_null())
      out[side]["memory"]["registration"] = nullptr;
  }
  json& roce = out["roce"];
  if (is_over_roce(run)) {
    roce["local"] = detail::to_object(roce_figures_of(run, run.side));
    roce["peer"] = detail::to_object(roce_figures_of(run, detail::other(run.side)));
  }
  out["peer_perftest"] = detail::null_if_unset(run.peer.perftest_version);
  out["other_load"] = detail::or_null(other_load);
  json& slo = out["slo"];
  if (run.settings.slo && run.side == role::client) {
    slo["percentile"] = run.settings.slo->percentile;
    slo["limit_us"] = run.settings.slo->limit_us;
    slo["highest_load_per_s"] = detail::or_null(highest_load_within_slo(run));
  }
  json& rows = out["rows"] = json::array();
  for (const row& done : run.rows) {
    rows.push_back(detail::to_object(done));
    if (run.settings.mode == test_mode::flow_rules && done.latency)
      rows.back()["latency"]["quantity"] = "flow_rule_creation";
  }
  return out;
}

/// The text of a file: indented ASCII. Unlike json::dump, it does not throw on invalid UTF-8.
inline std::string dump(const json& document) {
  return document.dump(2, ' ', true, json::error_handler_t::replace) + '\n';
}

}  // namespace verbench::report
