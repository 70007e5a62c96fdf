#pragma once
// A device's asynchronous events.

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/verbs/port.hpp>

namespace verbench::detail {

/// The error that an asynchronous event reports for a CQ, QP or SRQ. Empty for other events.
/// `gpu_remedy` is set if the messages are on a GPU.
inline std::optional<error> queue_error_of(ibv_event_type type, const std::string& device,
                                           const std::string& gpu_remedy = {}) {
  // An event of its QP is all that the target of a read gets when its NIC cannot read the GPU.
  const bool blames_gpu =
      !gpu_remedy.empty() && type != IBV_EVENT_CQ_ERR && type != IBV_EVENT_SRQ_ERR;
  const std::string or_gpu =
      blames_gpu ? "; or the device cannot reach the GPU's memory: " + gpu_remedy : "";
  const auto because = [&](std::string_view what, std::string_view event, const char* remedy) {
    return error(failure::run_failed, fmt::format("{} reports {} ({})", device, what, event),
                 remedy + or_gpu);
  };
  switch (type) {
    case IBV_EVENT_CQ_ERR:
      return because("a CQ overrun or a fault in a CQ", "IBV_EVENT_CQ_ERR",
                     "lower `tx_depth`, `rx_depth` or `queue_pairs`, and see dmesg");
    case IBV_EVENT_QP_FATAL:
      return because("a fatal error on a QP", "IBV_EVENT_QP_FATAL", "see dmesg on both hosts");
    case IBV_EVENT_QP_REQ_ERR:
      return because(
          "an invalid request from the peer", "IBV_EVENT_QP_REQ_ERR",
          "check that both sides agree on `mtu`, and on `outstanding_reads` for reads and atomics");
    case IBV_EVENT_QP_ACCESS_ERR:
      return because(
          "an access error, as the peer named memory that it may not use",
          "IBV_EVENT_QP_ACCESS_ERR",
          "check that both sides agree on `size` and `all_sizes`, and see dmesg for IOMMU faults");
    case IBV_EVENT_SRQ_ERR:
      return because("a fatal error on an SRQ", "IBV_EVENT_SRQ_ERR", "see dmesg");
    default: return std::nullopt;
  }
}

inline error port_down_error(const std::string& port_label) {
  return {failure::run_failed, port_label + " went down",
          "check its cable and switch port, and see dmesg"};
}

/// Not every driver raises an event when its port goes down. SoftiWARP raises none.
inline std::optional<error> error_if_down_now(const port& device) {
  ibv_port_attr now{};
  if (ibv_query_port(device.context.get(), device.number, &now) != 0 || now.state != IBV_PORT_DOWN)
    return std::nullopt;
  return port_down_error(device.label());
}

/// Throws if a port or the device has failed. Otherwise returns the first error of a queue, if any.
/// The device's async_fd must be non-blocking.
inline std::optional<error> check_device_events(const port& device, int second_port,
                                                const std::string& gpu_remedy = {}) {
  std::optional<error> first;
  ibv_async_event event{};
  while (ibv_get_async_event(device.context.get(), &event) == 0) {
    ibv_ack_async_event(&event);
    if (event.event_type == IBV_EVENT_PORT_ERR &&
        (std::cmp_equal(event.element.port_num, device.number) ||
         std::cmp_equal(event.element.port_num, second_port))) {
      throw port_down_error(
          label(device.device_name(), static_cast<std::uint32_t>(event.element.port_num)));
    }
    if (event.event_type == IBV_EVENT_DEVICE_FATAL)
      throw_failure(device.device_name() + " stopped working", "see dmesg");
    if (!first) first = queue_error_of(event.event_type, device.device_name(), gpu_remedy);
  }
  return first;
}

}  // namespace verbench::detail
