// The result as JSON. docs/results.md describes every key; add keys, and never change one.

#include "bench/json_file.hpp"

#include <algorithm>
#include <ctime>
#include <optional>
#include <string>
#include <utility>

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <verbench/error.hpp>
#include <verbench/verbs/address.hpp>
#include <verbench/version.hpp>

#include "bench/host_load.hpp"
#include "common/whole_file.hpp"

namespace verbench::tools {
namespace {

using json = nlohmann::ordered_json;

template <class T>
json or_null(const std::optional<T>& value) {
  return value ? json(*value) : json(nullptr);
}

/// Null in place of 0 or no text.
template <class T>
json known(const T& value) {
  return value == T{} ? json(nullptr) : json(value);
}

json describe(const settings& chosen) {
  return {{"sizes_bytes", chosen.sizes},
          {"iterations", chosen.iterations},
          {"taper_bytes", known(chosen.taper_bytes)},
          {"rounds", chosen.rounds},
          {"duration_s", chosen.duration_s},
          {"margin_s", chosen.margin_s},
          {"queue_pairs", chosen.queue_pairs},
          {"bidirectional", chosen.bidirectional},
          {"tx_depth", chosen.tx_depth},
          {"rx_depth", chosen.rx_depth},
          {"post_list", chosen.post_list},
          {"signal_interval", chosen.signal_interval},
          {"inline_bytes", chosen.inline_size},
          {"outstanding_reads", chosen.outstanding_reads},
          {"mtu_bytes", chosen.mtu},
          {"cycle_bytes", chosen.cycle_bytes},
          {"posting", chosen.extended_posting ? "ibv_wr" : "ibv_post_send"},
          {"rdma_cm_queue_pairs", chosen.rdma_cm_queue_pairs},
          {"credits", chosen.credits},
          {"relaxed_ordering", chosen.relaxed_ordering},
          {"data_validation", chosen.data_validation},
          {"bound_to_numa_node", chosen.bound_to_numa_node},
          {"last_byte_in_order", or_null(chosen.last_byte_in_order)},
          {"reversed", chosen.reversed},
          {"endless", chosen.endless},
          {"dual_port", chosen.dual_port},
          {"multicast", chosen.multicast},
          {"forwarding", chosen.forwarding},
          {"shared_receives", chosen.shared_receives},
          {"receive_list", chosen.receive_list},
          {"events", chosen.completion_vector.has_value()},
          {"paced", chosen.paced},
          {"offered_load", chosen.offered_load},
          {"threads", chosen.threads},
          {"thread_cores", known(chosen.thread_cores)},
          {"thread_domains", chosen.thread_domains},
          {"single_threaded_cqs", chosen.single_threaded_cqs},
          {"pkey_index", chosen.pkey_index},
          {"service_level", or_null(chosen.service_level)},
          {"type_of_service", or_null(chosen.type_of_service)}};
}

json describe(const std::vector<counter>& counters) {
  json by_name = json::object();
  for (const counter& each : counters) by_name[each.name] = each.increase;
  return by_name;
}

json describe(const host& end, const addressing& address) {
  if (end.device.empty()) return nullptr;
  return {{"host", end.name},
          {"kernel", end.kernel},
          {"rdma_core", known(end.rdma_core)},
          {"driver", known(end.driver)},
          {"verbench", end.verbench_version},
          {"device", end.device},
          {"port", end.device_port},
          {"firmware", end.firmware},
          {"vendor_id", end.vendor_id},
          {"part_id", end.part_id},
          {"network", end.network()},
          {"software", end.software},
          {"line_rate_gbps", known(end.line_rate_gbps)},
          {"pcie_gbps", known(end.pcie_gbps)},
          {"numa_node", or_null(end.numa_node)},
          {"far_from_device", end.far_from_device},
          {"cpu_governor", known(end.cpu_governor)},
          {"counters", describe(end.counters)},
          {"lid", address.lid},
          {"gid_index", or_null(address.gid_index)},
          {"gid", address.gid_index ? json(detail::to_text(address.gid)) : json(nullptr)}};
}

json describe(const throughput& side) {
  json intervals = json::array();
  for (const interval& part : side.intervals)
    intervals.push_back({{"duration_ns", part.duration_ns}, {"messages", part.messages}});
  return {{"start_ns", side.start_ns},
          {"duration_ns", side.duration_ns},
          {"messages", side.messages},
          {"messages_per_s", side.average_per_s()},
          {"peak_messages_per_s", side.peak_per_s},
          {"worst_messages_per_s", side.worst_per_s()},
          {"intervals", intervals}};
}

json describe(const traffic& flow) {
  return {{"warmup", flow.warmup},
          {"sent", flow.sent},
          {"delivered", or_null(flow.delivered)},
          {"lost", or_null(flow.lost())},
          {"intact_bytes", or_null(flow.intact_bytes)},
          {"atomic_counter", or_null(flow.atomic_counter)},
          {"at_sender", flow.at_sender ? describe(*flow.at_sender) : json(nullptr)},
          {"at_receiver", flow.at_receiver ? describe(*flow.at_receiver) : json(nullptr)},
          {"messages_per_s_by_port", known(flow.messages_per_s_by_port)}};
}

json describe(const latency_figures& time) {
  json buckets = json::array();
  for (const histogram_bucket& bucket : time.histogram)
    buckets.push_back({{"us", bucket.us}, {"count", bucket.count}});
  return {{"quantity", time.halved ? "half_round_trip" : "round_trip"},
          {"samples", time.samples},
          {"min_us", time.min_us},
          {"max_us", time.max_us},
          {"median_us", time.median_us},
          {"mean_us", time.mean_us},
          {"stdev_us", time.stdev_us},
          {"p99_us", time.p99_us},
          {"p99_9_us", time.p99_9_us},
          {"round_trips_per_s", time.round_trips_per_s},
          {"histogram", buckets},
          {"samples_us", known(time.samples_us)}};
}

json describe(const bandwidth_figures& rate) {
  return {{"bytes_per_s", rate.bytes_per_s},
          {"peak_bytes_per_s", rate.peak_bytes_per_s},
          {"messages_per_s", rate.messages_per_s},
          {"peak_messages_per_s", rate.peak_messages_per_s},
          {"share_of_line_rate", or_null(rate.share_of_line_rate)}};
}

json describe(const std::optional<disturbance>& seen) {
  if (!seen) return nullptr;
  return {{"elapsed_ns", seen->elapsed_ns},
          {"involuntary_switches", seen->involuntary_switches},
          {"run_queue_wait_ns", or_null(seen->run_queue_wait_ns)},
          {"steal_ns", or_null(seen->steal_ns)}};
}

json describe(const row& done) {
  return {{"size_bytes", done.size},
          {"round", done.round},
          {"iterations", done.iterations},
          {"latency", done.latency ? describe(*done.latency) : json(nullptr)},
          {"bandwidth", done.bandwidth ? describe(*done.bandwidth) : json(nullptr)},
          {"from_client", describe(done.from_client)},
          {"from_server", done.from_server ? describe(*done.from_server) : json(nullptr)},
          {"cpu_share", done.cpu_share},
          {"cpu_ns_per_message",
           {{"client", or_null(done.cpu_per_message.client_ns)},
            {"server", or_null(done.cpu_per_message.server_ns)}}},
          {"disturbance",
           {{"client", describe(done.client_disturbance)},
            {"server", describe(done.server_disturbance)}}},
          {"counters", describe(done.counters)}};
}

json describe(const result& run, const std::exception* problem, std::optional<double> load) {
  json rows = json::array();
  for (const row& done : run.rows) rows.push_back(describe(done));
  return {{"schema", 1},
          {"kind", "benchmark"},
          {"verbench", version},
          {"started", start_of_process()},
          {"status", status_after(problem)},
          {"error", error_as_json(problem)},
          {"role", name(run.side)},
          {"variant",
           {{"test", name(run.variant.test)},
            {"verb", name(run.variant.verb)},
            {"connection", name(run.variant.connection)},
            {"exchange", known(run.exchange)}}},
          {"options", run.settings.sizes.empty() ? json(nullptr) : describe(run.settings)},
          {"local", describe(run.local, run.local_address)},
          {"peer", describe(run.peer, run.peer_address)},
          {"peer_perftest", known(run.peer.perftest_version)},
          {"other_load", or_null(load)},
          {"rows", rows}};
}

void save(const std::filesystem::path& path, const json& whole) {
  write_whole_file(path, whole.dump(2, ' ', true, json::error_handler_t::replace) + '\n');
}

const std::time_t process_began = std::time(nullptr);

}  // namespace

std::string start_of_process() {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(process_began));
}

std::string_view status_after(const std::exception* problem) {
  if (problem == nullptr) return "ok";
  const auto* ours = dynamic_cast<const error*>(problem);
  if (ours != nullptr && ours->kind() == failure::unsupported) return "unsupported";
  return ours != nullptr && ours->kind() == failure::missed_limit ? "missed_limit" : "failed";
}

json error_as_json(const std::exception* problem) {
  if (problem == nullptr) return nullptr;
  const auto* ours = dynamic_cast<const error*>(problem);
  return {{"cause", ours != nullptr ? ours->cause() : problem->what()},
          {"remedy", ours != nullptr ? ours->remedy() : ""},
          {"exit_code", ours != nullptr ? ours->kind() : failure::run_failed}};
}

std::string options_as_json(const settings& chosen) { return describe(chosen).dump(); }

json host_as_json(const host& end) {
  json described = describe(end, {});
  if (described.is_null()) return described;
  for (const char* of_a_run : {"far_from_device", "counters", "lid", "gid_index", "gid"})
    described.erase(of_a_run);
  return described;
}

json_file::json_file(std::optional<std::filesystem::path> path, const result& planned)
    : path_(std::move(path)), load_at_start_(path_ ? other_load() : std::nullopt) {
  keep_rows(planned);
  next_save_ = {};
}

void json_file::keep_rows(const result& so_far) {
  if (!path_ || is_stream(*path_) || !detail::expired(next_save_)) return;
  const deadline began = detail::steady_now();
  json running = describe(so_far, nullptr, load_at_start_);
  running["status"] = "running";
  save(*path_, running);
  next_save_ = detail::after(4 * (detail::steady_now() - began));
}

void json_file::finish(const result& run, const std::exception* problem) const {
  if (path_) save(*path_, describe(run, problem, std::min(load_at_start_, other_load())));
}

}  // namespace verbench::tools
