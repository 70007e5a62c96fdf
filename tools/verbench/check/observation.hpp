#pragma once
// What a check has seen of the host, before any of it is judged. The records with `fields` come
// from child processes.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <verbench/error.hpp>
#include <verbench/measure/memory_info.hpp>
#include <verbench/verbs/device_list.hpp>

#include "host/warning.hpp"

namespace verbench::tools::check {

/// A port, or with the number 0 every port of a device.
struct port_id {
  std::string device;
  std::uint32_t number = 0;

  static port_id of(const detail::port_name& name) {
    return {name.device, name.number.value_or(0)};
  }

  [[nodiscard]] bool covers(const port_id& other) const {
    return device == other.device && (number == 0 || number == other.number);
  }
  [[nodiscard]] std::string text() const {
    return number == 0 ? device : device + ':' + std::to_string(number);
  }
  friend bool operator==(const port_id&, const port_id&) = default;
};

/// A step that did not succeed.
struct setback {
  bool is_fault = false;  ///< The host is to blame, as opposed to a limit of this process.
  std::string cause{};
  std::string remedy{};
  static void fields(auto& m, auto visit) { visit(m.is_fault, m.cause, m.remedy); }
  friend bool operator==(const setback&, const setback&) = default;
};

/// Whether this process ran out of memory, threads or descriptors.
inline bool is_shortage(const std::exception& thrown) {
  return dynamic_cast<const detail::shortage*>(&thrown) != nullptr ||
         detail::shortage_behind(thrown).has_value();
}

struct counter_value {
  std::string name;
  std::uint64_t value = 0;
  static void fields(auto& m, auto visit) { visit(m.name, m.value); }
};

/// A port's counters of flaps and errors at one moment.
struct counter_reading {
  double uptime_s = 0;
  std::vector<counter_value> counters{};
  static void fields(auto& m, auto visit) { visit(m.uptime_s, m.counters); }
};

/// From worst to best.
enum class gid_scope : std::uint8_t { none, link_local, routable };

struct pcie_facts {
  double gbps = 0;
  std::string shape{};     ///< Such as "32 GT/s x16".
  bool of_bridge = false;  ///< It is above the card's own link.
  static void fields(auto& m, auto visit) { visit(m.gbps, m.shape, m.of_bridge); }
};

struct nearest_gpu_facts {
  std::string pci_address;
  pci_distance distance = pci_distance::unknown;
  std::optional<double> pcie_gbps{};  ///< Of the narrowest link between the GPU and the NIC.
  std::vector<warning> warnings{};
  static void fields(auto& m, auto visit) {
    visit(m.pci_address, m.distance, m.pcie_gbps, m.warnings);
  }
};

struct port_facts {
  std::string device;
  std::uint32_t number = 0;
  bool only_port = true;  ///< Of its device.
  std::string state{};
  std::string network{};
  std::string part{};   ///< Its vendor's and its own number.
  std::string board{};  ///< Such as a PSID, which tells apart the cards that have one chip.
  bool software = false;
  std::string firmware{};
  double rate_gbps = 0;       ///< As it is sold.
  double line_rate_gbps = 0;  ///< After line coding.
  std::uint32_t mtu = 0;
  gid_scope gid = gid_scope::none;
  std::string pci_address{};
  std::string root_port{};  ///< Its PCI address. Ports below one root port share its link.
  bool in_virtual_machine = false;
  std::optional<pcie_facts> pcie{};       ///< The slowest link up to the root.
  std::optional<pcie_facts> card_pcie{};  ///< What the card itself could do.
  std::optional<nearest_gpu_facts> gpu{};
  counter_reading reading{};

  [[nodiscard]] bool active() const { return state == "ACTIVE"; }
  [[nodiscard]] port_id id() const { return {device, number}; }
  /// As the output names it: "mlx5_0", or "mlx4_0:2" on a device with several ports.
  [[nodiscard]] std::string name() const { return only_port ? device : id().text(); }

  static void fields(auto& m, auto visit) {
    visit(m.device, m.number, m.only_port, m.state, m.network, m.part, m.board, m.software,
          m.firmware, m.rate_gbps, m.line_rate_gbps, m.mtu, m.gid, m.pci_address, m.root_port,
          m.in_virtual_machine, m.pcie, m.card_pcie, m.gpu, m.reading);
  }
};

struct loopback_figures {
  double gbps = 0;
  double waiting_share = 0;  ///< Of the run's time, in which its thread waited for a CPU.
  double other_gbps = 0;     ///< Other programs' traffic through the port, just after the run.
  static void fields(auto& m, auto visit) { visit(m.gbps, m.waiting_share, m.other_gbps); }
};

struct counter_rise {
  std::string name;
  std::uint64_t during_check = 0;
  std::uint64_t recent = 0;   ///< Within the window, this check included.
  std::uint64_t undated = 0;  ///< Since a previous check that is older than the window.
};

struct observed_port {
  port_facts facts;  ///< At the end of the check, or at its start if the device stopped answering.
  bool was_active = false;  ///< At the start of the check.
  counter_reading first_reading{};
  std::vector<counter_rise> rises{};
  /// The run of all ports together, and if this one was slow a second with its PCIe links to
  /// itself.
  std::vector<loopback_figures> loopbacks{};
  std::optional<setback> loopback_setback{};
};

struct device_setback {
  std::string device;  ///< Its PCI address if it has no name.
  setback problem;
  static void fields(auto& m, auto visit) { visit(m.device, m.problem); }
};

struct observed_gpus {
  std::vector<std::string> addresses{};  ///< Of those that the drivers list.
  std::vector<setback> setbacks{};
  std::vector<warning> out_of_reach{};  ///< GPUs on the bus whose library this process lacks.
  std::optional<warning> unlisted{};    ///< GPUs on the bus that their driver leaves out.
};

struct observation {
  std::optional<setback> no_devices{};  ///< Why there is no list of devices.
  std::vector<std::string> devices{};   ///< All of the host's, even those that are not checked.
  std::vector<std::string> pci_addresses{};  ///< Of `devices`.
  bool uses_sriov = false;
  std::vector<std::string> skipped_functions{};  ///< Virtual functions that nothing names.
  std::vector<device_setback> setbacks{};
  std::vector<observed_port> ports{};
  observed_gpus gpus{};
  std::optional<std::uint64_t> memlock_bytes{};  ///< Empty if unlimited.
  double watched_s = 0;                          ///< Between the two readings of the counters.
  /// How far back earlier checks let this one see, up to the window. Empty if there was none.
  std::optional<double> history_s{};
  std::optional<warning> history_problem{};
};

}  // namespace verbench::tools::check
