#pragma once
// Each option's flag, its range, and which side decides it.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

#include <verbench/config/options.hpp>

namespace verbench::detail {

enum class owner : std::uint8_t { client, either, local };

struct number_rule {
  options::number options::* field;
  std::string_view flag;
  std::uint64_t least;
  std::uint64_t most;
  owner decided_by;
};

struct switch_rule {
  bool options::* field;
  std::string_view flag;
  owner decided_by;
};

inline constexpr std::uint64_t day_s = std::uint64_t{24} * 3600;

/// The timeout, once more for every 64 MiB that may have to cross before anything completes.
inline std::chrono::seconds stall_limit_for(const options& opts, std::uint64_t bytes_awaited) {
  const std::uint64_t seconds =
      opts.timeout_s.value_or(default_timeout_s) * (1 + (bytes_awaited >> 26));
  return std::chrono::seconds(std::min(seconds, 365 * day_s));
}

inline constexpr auto number_rules = std::to_array<number_rule>({
    {&options::size, "-s", 1, (std::uint64_t{1} << 31) - 1, owner::client},
    {&options::iterations, "-n", 1, std::uint64_t{1} << 40, owner::client},
    {&options::duration_s, "-D", 1, 365 * day_s, owner::client},
    {&options::margin_s, "-f", 0, 365 * day_s, owner::client},
    {&options::queue_pairs, "-q", 1, 16384, owner::client},
    {&options::threads, "--threads", 1, 256, owner::client},
    {&options::rounds, "--repeat", 1, 1000, owner::client},
    {&options::taper_bytes, "--taper", 1, std::uint64_t{1} << 60, owner::client},
    {&options::burst_size, "--burst_size", 1, 1 << 20, owner::client},
    {&options::latency_gap_us, "--latency_gap", 0, 1'000'000, owner::client},
    {&options::tx_depth, "-t", 1, 15000, owner::either},
    {&options::rx_depth, "-r", 1, 16384, owner::either},
    {&options::post_list, "-l", 1, 15000, owner::either},
    {&options::receive_list, "--recv_post_list", 1, 16384, owner::either},
    {&options::signal_interval, "-Q", 1, 1024, owner::either},
    {&options::poll_batch, "--cqe_poll", 1, 65535, owner::either},
    {&options::inline_size, "-I", 0, 1024, owner::either},
    {&options::mtu, "-m", 64, 9600, owner::either},
    {&options::timeout_s, "--timeout", 1, day_s, owner::either},
    {&options::service_level, "-S", 0, 15, owner::either},
    {&options::traffic_class, "--tclass", 0, 255, owner::either},
    {&options::type_of_service, "-T", 0, 255, owner::either},
    {&options::ack_timeout, "-u", 0, 31, owner::either},
    {&options::retry_count, "--retry_count", 0, 7, owner::either},
    {&options::outstanding_reads, "-o", 1, 255, owner::local},
    {&options::device_port, "-i", 1, 255, owner::local},
    {&options::gid_index, "-x", 0, 255, owner::local},
    {&options::control_port, "-p", 0, 65535, owner::local},
    {&options::max_memory, "--max_memory", 1, std::uint64_t{1} << 60, owner::local},
    {&options::time_limit_s, "the time limit", 1, 365 * day_s, owner::local},
    {&options::pkey_index, "--pkey_index", 0, 65535, owner::local},
    {&options::peer_lid, "--dlid", 1, 0xbfff, owner::local},
    {&options::completion_vector, "-X", 0, 2048, owner::local},
    {&options::mapped_offset, "--mmap-offset", 0, std::uint64_t{1} << 60, owner::local},
    {&options::numa_node, "--numa_node", 0, 1023, owner::local},
    {&options::wait_before_teardown_s, "--wait_destroy", 0, day_s, owner::local},
});

inline constexpr auto switch_rules = std::to_array<switch_rule>({
    {&options::all_sizes, "-a", owner::client},
    {&options::bidirectional, "-b", owner::client},
    {&options::data_validation, "--data_validation", owner::client},
    {&options::endless, "--run_infinitely", owner::client},
    {&options::reversed, "--reversed", owner::client},
    {&options::dual_port, "-O", owner::client},
    {&options::time_each_port, "--report-per-port", owner::client},
    {&options::multicast, "-g", owner::client},
    {&options::warm_whole_queue, "--perform_warm_up", owner::client},
    {&options::use_old_post_send, "--use_old_post_send", owner::either},
    {&options::shared_receives, "--use-srq", owner::either},
    {&options::keep_locks, "--keep_locks", owner::either},
    {&options::events, "-e", owner::either},
});

}  // namespace verbench::detail
