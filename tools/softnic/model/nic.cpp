#include "softnic/model/nic.hpp"

#include <algorithm>
#include <chrono>

#include <verbench/version.hpp>

namespace softnic {
namespace {

constexpr std::uint8_t first_subnet = 100;
constexpr std::uint32_t storage_part_id = 4125;  ///< ConnectX-6 Dx.
/// A paced port carries its rate divided by this, so that two cores can fill eight of them.
constexpr double slowdown = 400;
constexpr double pcie_lane_gbps = 32.0 * 128 / 130;
/// Late enough to miss a path probe, and early enough for the shortest run.
constexpr std::uint64_t early_request = 8;

constexpr std::uint8_t low_byte(std::uint32_t value) { return static_cast<std::uint8_t>(value); }

/// Tells which of a setup's faults one NIC has.
struct fault_filter {
  bool on_this_host;
  std::uint16_t index;

  [[nodiscard]] setup::number of_host(const setup::number& fault) const {
    return on_this_host ? fault : std::nullopt;
  }
  [[nodiscard]] bool has(const setup::number& nics) const {
    return ((of_host(nics).value_or(0) >> index) & 1U) != 0;
  }
};

flap_schedule flaps_of(const setup& config) {
  using std::chrono::milliseconds;
  const milliseconds length(config.flap_for_ms.value_or(default_flap_for_ms));
  if (config.flap_after_ms) return {steady::now() + milliseconds(*config.flap_after_ms), length};
  return {{}, length, milliseconds(config.flap_every_ms.value_or(default_flap_every_ms))};
}

data_faults data_faults_of(const setup& config, const fault_filter& own) {
  if (config.nic_corrupt && !own.has(config.nic_corrupt)) return {};
  data_faults faults{config.error_after, config.loss_percent, config.corrupt_request,
                     config.drop_writes_after};
  const bool has_any = faults.error_after || faults.loss_percent || faults.corrupt_request ||
                       faults.drop_writes_after;
  if (config.nic_corrupt && !has_any) faults.corrupt_request = early_request;
  return faults;
}

/// The adapter whose switch port this NIC's cable goes to.
const adapter& cabled_as(const setup& config, const fault_filter& own) {
  const std::span<const adapter> all = config.nic->adapters;
  if (own.has(config.nic_miscabled)) return all[own.index + 1];
  const bool previous_is_swapped = own.has(config.nic_miscabled.value_or(0) << 1);
  return all[previous_is_swapped ? own.index - 1 : own.index];
}

void apply_nic_faults(nic_model& nic, const setup& config, const fault_filter& own) {
  nic.hardware.active = !own.has(config.nic_down);
  nic.hardware.fabric = cabled_as(config, own).fabric;
  if (own.has(config.nic_slow)) nic.hardware.gbps /= 2;
  if (own.has(config.nic_narrow)) nic.pcie_lanes = 4;
  if (own.has(config.nic_mtu)) nic.mtu = 1024;
  nic.firmware = own.has(config.nic_firmware) ? "28.36.1010" : "28.39.1002";
  nic.has_address = !own.has(config.nic_no_gid);
  nic.has_bit_errors = own.has(config.nic_errors);
  nic.is_paused = own.of_host(config.paused) == 1U;
  nic.is_pausing = own.of_host(config.pausing) == 1U;
}

void apply_link_faults(nic_model& nic, const setup& config, const fault_filter& own) {
  link_model& link = nic.link;
  const bool is_weak = own.has(config.nic_weak) || config.weak_host == link.host + 1;
  const double gbps =
      std::min(nic.hardware.gbps / (is_weak ? weak_divisor : 1), nic.pcie_lanes * pcie_lane_gbps);
  link.ns_per_byte = 8 * slowdown / gbps;
  if (own.has(config.nic_flap)) link.flaps = flaps_of(config);
  link.harms_peers = own.has(config.nic_corrupt);
  link.bad_flow_label = own.of_host(config.bad_flow_label);
  link.dead_flow_label = own.of_host(config.dead_flow_label);
  link.ignores_cnps = own.of_host(config.ecn_ignored) == 1U;
  link.marks_ecn = link.ignores_cnps || own.of_host(config.ecn) == 1U;

  link.in_cluster = config.cluster.has_value();
  link.group = link.host / config.cluster.value_or(cluster_shape{}).hosts_per_leaf;
  link.cabled_rail = cabled_as(config, own).rail;
  link.has_weak_leaf = config.weak_leaf == link.group + 1 &&
                       config.weak_rail.value_or(link.cabled_rail) == link.cabled_rail;
  link.has_weak_spine = config.weak_spine == 1U;
}

}  // namespace

std::string nic_model::interface_name() const {
  return (hardware.kind == network::roce ? "ethsoft" : "ibsoft") + std::to_string(index);
}

/// Far above the index of any real interface.
std::uint32_t nic_model::interface_index() const { return 2'000'000'000U + index; }

std::array<std::uint8_t, 6> nic_model::mac() const {
  return {2, 0, 0, low_byte(link.host >> 8), low_byte(link.host), low_byte(index + 1U)};
}

verbench::ip_address nic_model::ip() const {
  const std::uint32_t host = link.host + 1;
  const std::uint8_t subnet = low_byte(first_subnet + hardware.rail);
  return {
      0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, subnet, low_byte(host >> 8), low_byte(host)};
}

std::optional<std::uint8_t> rail_of_address(const verbench::ip_address& address) {
  const std::uint8_t rail = low_byte(address[13] - unsigned{first_subnet});
  if (rail >= max_nics || address[12] != 127 || !verbench::is_ipv4(address)) return std::nullopt;
  return rail;
}

std::uint32_t host_of_rank(const setup& config, int rank) {
  if (!config.cluster) return 0;
  return static_cast<std::uint32_t>(rank) / config.cluster->ranks_per_host % max_hosts;
}

std::vector<nic_model> nics_of_host(const setup& config, std::uint32_t host) {
  std::vector<nic_model> nics;
  for (std::size_t index = 0; index < config.nic_count(); ++index) {
    const fault_filter own{config.only_host.value_or(host + 1) == host + 1,
                           static_cast<std::uint16_t>(index)};
    if (own.has(config.nic_missing)) continue;
    nic_model& nic = nics.emplace_back();
    nic.hardware = config.nic->adapters[index];
    nic.index = own.index;
    nic.mtu = config.nic->mtu;
    nic.part_id = config.nic->part_id;
    nic.firmware = verbench::version;
    nic.link.host = host;
    nic.link.faults = data_faults_of(config, own);
    if (!config.nic->has_rails) continue;
    const bool is_storage = nic.hardware.rail >= gpu_rails;
    if (is_storage) nic.part_id = storage_part_id;
    nic.board_id = is_storage ? "SOFT_STORAGE" : "SOFT_COMPUTE";
    apply_nic_faults(nic, config, own);
    apply_link_faults(nic, config, own);
  }
  return nics;
}

}  // namespace softnic
