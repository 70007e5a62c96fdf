#pragma once
// Turns a loop's error into a message with a cause and a remedy.

#include <infiniband/verbs.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include <verbench/kernel/queue_control.hpp>
#include <verbench/measure/result.hpp>
#include <verbench/run/explain_gpu.hpp>
#include <verbench/setup/path_selection.hpp>

namespace verbench::detail {

inline std::string describe_end(const host& end, const addressing& address,
                                std::uint32_t qp_index) {
  if (address.queues.empty()) return "unknown";
  const bool stock = !end.perftest_version.empty();
  std::string where =
      address.gid_index ? "GID " + to_text(address.gid) : fmt::format("LID {}", address.lid);
  if (address.gid_index && !stock) where += fmt::format(" at index {}", *address.gid_index);
  const std::size_t queue = qp_index < address.queues.size() ? qp_index : 0;
  return fmt::format("{}, {}, QPN {:#x}",
                     stock ? "perftest " + end.perftest_version : end.name + ' ' + label(end),
                     where, address.queues[queue].number);
}

inline std::string describe_ends(const result& run, std::uint32_t qp_index) {
  if (run.local_address.queues.empty() && run.exchange.empty())
    return run.local.device;  // `kernel<>` does not know the peer.
  return fmt::format("{}: {}; {}: {}", name(run.side),
                     describe_end(run.local, run.local_address, qp_index), name(other(run.side)),
                     describe_end(run.peer, run.peer_address, qp_index));
}

/// Whether a dead or failed peer could cause this error. The peer's own report is then better.
inline bool may_be_caused_by_peer(const loop_error& problem) {
  if (problem.what == loop_error::kind::post_send || problem.what == loop_error::kind::post_receive)
    return true;
  if (!problem.is_completion()) return false;
  return problem.code == IBV_WC_WR_FLUSH_ERR || problem.code == IBV_WC_RETRY_EXC_ERR ||
         problem.code == IBV_WC_REM_OP_ERR || problem.code == IBV_WC_REM_INV_REQ_ERR ||
         problem.code == IBV_WC_REM_ACCESS_ERR || problem.code == IBV_WC_REM_ABORT_ERR ||
         problem.code == IBV_WC_REM_INV_RD_REQ_ERR || problem.code == IBV_WC_RESP_TIMEOUT_ERR ||
         problem.code == IBV_WC_GENERAL_ERR;
}

inline bool names_its_cause(const loop_error& problem) {
  return problem.is_completion() && problem.code != IBV_WC_WR_FLUSH_ERR;
}

/// A flushed WR or a refused post is the result of an earlier error, whose CQE may still be in one
/// of the two CQs.
inline void look_for_first_cause(const loop_args& args, loop_error& problem) {
  if (names_its_cause(problem)) return;
  for (const auto& [cq, kind] :
       {std::pair(args.send_cq, loop_error::kind::send_completion),
        std::pair(args.receive_cq, loop_error::kind::receive_completion)}) {
    if (const std::optional<ibv_wc> failed = drain_to_first_failure(args, cq)) {
      problem = loop_error::of(kind, *failed);
      return;
    }
  }
}

/// The facts from which a failed loop is explained.
struct failure_context {
  const result& run;
  const loop_args& args;
  const loop_result& found;
  std::uint64_t earlier;         ///< Requests that completed in earlier loops, warm-ups included.
  std::uint64_t earlier_in_row;  ///< Messages of this size in earlier loops.
  std::uint64_t warmup;          ///< How many of this size are warm-up.
  std::chrono::seconds stall_limit;
};

struct explanation {
  std::string cause;
  std::string remedy;
};

/// Advice for a failure at the first large message: some hop may drop packets of the full MTU.
inline std::string suspect_mtu(const failure_context& facts) {
  if (facts.found.sent + facts.found.received > 1 || facts.args.size <= 256) return {};
  return fmt::format(
      "if only smaller messages pass, a switch or host on the path drops packets of "
      "the MTU of {}, so try a lower `mtu`; ",
      facts.run.settings.mtu);
}

inline explanation explain_retries(const failure_context& facts) {
  const std::uint64_t completed = facts.earlier + facts.found.sent;
  if (completed != 0) {
    return {fmt::format("the peer stopped acknowledging after {} requests", completed),
            suspect_mtu(facts) + "look for a link that went down, or for heavy loss"};
  }
  return {
      "the peer never acknowledged a request",
      suspect_mtu(facts) +
          "ping does not test this path: check that both ports are on one fabric and partition " +
          (facts.run.local.memory.on_device() || facts.run.peer.memory.on_device()
               ? "(with a GPU and no `device`, only the nearest NIC is tried), "
               : "(with no `device`, every pair is tried), ") +
          "that the GIDs (`gid_index`) reach each other, and on RoCE that UDP port 4791 is open"};
}

inline constexpr std::string_view efa_path_advice =
    "check that both hosts are in one availability zone, and that their security group allows all "
    "traffic to and from itself";

/// EFA's statuses mean other things than InfiniBand's, and an old libefa reports several of them as
/// a general error. The vendor code is the device's own status, which is the same with any library.
inline std::optional<explanation> explain_efa_status(const failure_context& facts) {
  const std::string_view agree = "check that both command lines agree";
  const auto explained = [](std::string_view cause, std::string_view remedy) {
    return explanation{std::string(cause), std::string(remedy)};
  };
  switch (facts.found.problem.vendor_code) {
    case 6:
      return explained("a message was too long for this device or its receive", "lower `size`");
    case 9:
      return explained("the peer has no such queue pair, or it has failed",
                       "see the peer's output");
    case 11:
      return explained("the peer's receive was too short for the message",
                       "give both sides the same `size`");
    case 13:
      return explained("the peer stopped answering",
                       "see whether its host or its EFA device went down");
    case 14:
      return explained("the peer has no address handle for this port, which reads and writes need",
                       agree);
    case 15: return explained("the peer never answered", efa_path_advice);
    case 18:
      return explained("the two queue pairs have different features",
                       "give `unsolicited_writes` to both sides or to neither");
    default: return std::nullopt;
  }
}

/// The connection type that reports a fault which an unreliable one hides.
inline std::string_view reliable_type_of(const result& run) {
  return name(run.local.efa ? connection_kind::srd : connection_kind::rc);
}

/// A NIC learns that it cannot reach a GPU only when it reads. mlx5 then gives status 4 with vendor
/// code 0x51, and its peer gets status 11.
inline std::optional<explanation> explain_gpu_status(const failure_context& facts) {
  const result& run = facts.run;
  const auto status = facts.found.problem.code;
  if ((status == IBV_WC_LOC_PROT_ERR || status == IBV_WC_LOC_ACCESS_ERR) &&
      uses_gpu_path(run.local))
    return {{"this device could not reach the GPU's memory", gpu_access_remedy(run, run.side)}};
  if (status == IBV_WC_REM_OP_ERR && uses_gpu_path(run.peer)) {
    return {{"the peer's device could not reach its GPU's memory",
             gpu_access_remedy(run, other(run.side))}};
  }
  return std::nullopt;
}

inline explanation explain_status(const failure_context& facts) {
  if (const std::optional<explanation> known = explain_gpu_status(facts)) return *known;
  if (facts.run.local.efa) {
    if (const std::optional<explanation> known = explain_efa_status(facts)) return *known;
  }
  switch (facts.found.problem.code) {
    case IBV_WC_RETRY_EXC_ERR: return explain_retries(facts);
    case IBV_WC_RNR_RETRY_EXC_ERR:
      return {"the peer had no receive posted", "raise `rx_depth` on the peer"};
    case IBV_WC_WR_FLUSH_ERR:
      return {"the queue pair went into the error state",
              "see the peer's output, and dmesg on both hosts"};
    case IBV_WC_LOC_PROT_ERR:
    case IBV_WC_LOC_ACCESS_ERR:
      return {"this device could not use its registered memory", "see dmesg for IOMMU faults"};
    case IBV_WC_REM_ACCESS_ERR:
    case IBV_WC_REM_OP_ERR:
      return {"the peer's device could not use its registered memory",
              fmt::format(
                  "{}{}",
                  facts.args.ends_by_local_clock
                      ? "check that both command lines agree, above all in `size` and `all_sizes`"
                      : "see dmesg there for IOMMU faults",
                  // perftest does not say which memory it uses.
                  facts.run.peer.perftest_version.empty()
                      ? ""
                      : "; if it uses a GPU, suspect ACS, the IOMMU or the PCIe root there")};
    case IBV_WC_REM_INV_REQ_ERR:
      return {"the peer's device rejected a request",
              "try a lower `mtu`, or `outstanding_reads` for reads and atomics"};
    default:
      return {fmt::format("a request did not complete, after {} that did",
                          facts.earlier + facts.found.sent),
              "see dmesg, and look the vendor code up for this NIC"};
  }
}

/// Advice for a write ping-pong, which stalls on both sides if either side's GPU loses a write.
inline std::string suspect_gpus(const result& run) {
  std::string advice;
  for (const role side : {run.side, other(run.side)}) {
    if (!uses_gpu_path(end_of(run, side))) continue;
    advice += advice.empty() ? lost_gpu_writes_remedy(run, side) : gpu_access_remedy(run, side);
    advice += "; ";
  }
  return advice;
}

inline constexpr std::string_view same_burst_flags =
    "give both sides the same `iterations` and `reply_every`";

/// Counts what is missing, since the replies that did arrive may be matched with the wrong frames.
inline explanation explain_missing_frames(const failure_context& facts) {
  const bool is_client = facts.args.initiates;
  const std::uint64_t expected = facts.args.count / (is_client ? facts.args.reply_every : 1);
  const std::string_view remedy =
      facts.found.received == 0
          ? "start the server first, check that the two sides' addresses mirror each other"
          : "if frames were lost, lower `burst_size` or `rate_limit`, or raise `rx_depth`";
  return {fmt::format("only {} of {} {} arrived, and then none for {} s, so there is no latency",
                      facts.found.received, expected, is_client ? "replies" : "frames",
                      facts.stall_limit.count()),
          fmt::format("{}; {}", remedy, same_burst_flags)};
}

inline explanation explain_stall(const failure_context& facts) {
  if (facts.run.settings.mode == test_mode::bursts) return explain_missing_frames(facts);
  const variant_id variant = facts.run.variant;
  const bool awaits_completion = is_ping_pong(variant) ? false : facts.args.sends;
  std::string_view awaited =
      variant.verb == verb_kind::write ? "the peer's write to land" : "a message from the peer";
  if (awaits_completion)
    awaited = facts.args.receives ? "a completion or a message from the peer" : "a completion";
  const std::uint64_t next =
      facts.earlier_in_row + (awaits_completion ? facts.found.sent : facts.found.received) + 1;
  const std::string place = next <= facts.warmup ? fmt::format("iteration {} of the warm-up", next)
                                                 : fmt::format("iteration {}", next - facts.warmup);
  std::string remedy = suspect_mtu(facts);
  if (facts.found.sent + facts.found.received > 1) remedy += "look for a link that went down; ";
  if (facts.args.ends_by_local_clock) remedy += "check that both command lines agree; ";
  if (facts.run.settings.unsolicited_writes)
    remedy += "unsolicited writes can overrun the receiver's CQ, so raise `rx_depth` there; ";
  if (variant.is_raw()) {
    remedy = "start the server first, and check that the two sides' addresses mirror each other; ";
  } else if (facts.args.lossy) {
    remedy +=
        fmt::format("{} resends nothing, so try `connection` {}, which also names the fault; ",
                    name(variant.connection), reliable_type_of(facts.run));
  }
  if (is_ping_pong(variant) && variant.verb == verb_kind::write) remedy += suspect_gpus(facts.run);
  return {fmt::format("no progress for {} s at {}, waiting for {}", facts.stall_limit.count(),
                      place, awaited),
          remedy + "raise `timeout_s` if the link is merely slow"};
}

inline error diagnose(const failure_context& facts) {
  const loop_error& problem = facts.found.problem;
  // An iWARP device may lack immediate data, and no query reports that.
  if (problem.what == loop_error::kind::post_send && facts.run.variant.any_verb(has_immediate) &&
      facts.run.local.iwarp && facts.found.sent == 0) {
    return {
        failure::unsupported,
        fmt::format("{} has no {}", facts.run.local.device,
                    facts.run.variant.is_mix() ? "immediate data" : name(facts.run.variant.verb)),
        "run the test without immediate data"};
  }
  explanation why;
  if (problem.what == loop_error::kind::stalled) {
    why = explain_stall(facts);
  } else if (problem.what == loop_error::kind::surplus_reply) {
    why = {"more frames arrived than the server should have sent, so there is no latency",
           fmt::format("{}, and keep other traffic out with `frames.ethertype`", same_burst_flags)};
  } else if (problem.is_completion()) {
    why = explain_status(facts);
    why.cause += fmt::format(
        " ({} status {}, {}, vendor code {:#x})",
        problem.what == loop_error::kind::send_completion ? "completion" : "receive", problem.code,
        ibv_wc_status_str(static_cast<ibv_wc_status>(problem.code)), problem.vendor_code);
  } else if (problem.what == loop_error::kind::poll) {
    why = {"the completion queue can no longer be polled", "see dmesg"};
  } else {
    why = {fmt::format("the device refused a {}: {}",
                       problem.what == loop_error::kind::post_send ? "request" : "receive",
                       describe_errno(problem.code)),
           "see dmesg, and try `use_old_post_send` or a lower `tx_depth`, `post_list` or "
           "`inline_size`"};
  }
  return {failure::run_failed,
          fmt::format("{}, {} [{}]",
                      facts.run.variant.is_mix() ? "in the mix"
                                                 : fmt::format("at {} bytes", facts.args.size),
                      why.cause, describe_ends(facts.run, problem.qp_index)),
          why.remedy};
}

}  // namespace verbench::detail
