// libFuzzer: a peer's bytes, through the parsers and the arithmetic that trusts what they return.

#include <cstddef>
#include <cstdint>
#include <span>

#include <verbench/config/check_options.hpp>
#include <verbench/config/merge_options.hpp>
#include <verbench/control/codec.hpp>
#include <verbench/report/banner.hpp>
#include <verbench/run/explain_slow.hpp>
#include <verbench/run/make_row.hpp>
#include <verbench/session/perftest/messages.hpp>
#include <verbench/setup/buffer_layout.hpp>
#include <verbench/setup/port_offer.hpp>

namespace {

using namespace verbench;
using namespace verbench::detail;

/// A server's view of a run, with a plausible device of its own.
class server {
 public:
  server() {
    port_offer own{.lid = 1,
                   .mtu = 4096,
                   .max_message = 1U << 30,
                   .initiator_reads = 16,
                   .responder_reads = 16,
                   .atomics = true,
                   .ends = {{}}};
    offer_ = {{own}, 4096, 64};
    theirs_ = offer_;
    device_.limits.max_qp = 1 << 17;
    device_.limits.max_qp_wr = 32768;
    device_.limits.max_cqe = 1 << 22;
    device_.limits.max_srq = device_.limits.max_srq_wr = device_.limits.max_mcast_grp = 1 << 14;
    // Only its name is read.
    context_.device = &unnamed_;
    device_.context = std::shared_ptr<ibv_context>(&context_, [](ibv_context*) {});
  }

  void take(const frame& next) {
    switch (next.kind) {
      case message::request::kind:
        request_ = wire::decode<message::request>(next.body);
        return plan();
      case message::offer::kind: theirs_ = wire::decode<message::offer>(next.body); return plan();
      case message::counts::kind: return report_row(wire::decode<message::counts>(next.body));
      case message::qp_info::kind:
        run_.peer_address = wire::decode<message::qp_info>(next.body).address;
        break;
      case message::bye::kind:
        run_.peer.counters = wire::decode<message::bye>(next.body).counters;
        break;
      case message::failed::kind: wire::decode<message::failed>(next.body); break;
      case message::heartbeat::kind: wire::decode<message::heartbeat>(next.body); break;
      case message::sent_all::kind: wire::decode<message::sent_all>(next.body); break;
      case message::cm_port::kind: wire::decode<message::cm_port>(next.body); break;
      case message::barrier::kind: wire::decode<message::barrier>(next.body); break;
      case message::start::kind: wire::decode<message::start>(next.body); break;
      case message::payload_check::kind: wire::decode<message::payload_check>(next.body); break;
      case message::probe_result::kind: wire::decode<message::probe_result>(next.body); break;
      case message::validation_batch::kind:
        wire::decode<message::validation_batch>(next.body);
        break;
      case message::warmup_step::kind: wire::decode<message::warmup_step>(next.body); break;
      case message::timestamp_batch::kind: wire::decode<message::timestamp_batch>(next.body); break;
      case message::nic_times::kind: wire::decode<message::nic_times>(next.body); break;
      case message::reading::kind: {
        auto heard = wire::decode<message::reading>(next.body);
        heard.merge(message::counts(heard.counted));
        report_row(heard.counted);
        break;
      }
      default: break;
    }
    report::banner(run_);
    explain_result(run_, true);
  }

 private:
  void plan() {
    const options merged = merge_client_options({}, request_.wanted);
    check_options(request_.variant, merged);
    check_offer(theirs_);
    const run_plan plan{request_.variant,
                        {},
                        {},
                        role::server,
                        merged,
                        device_,
                        rank_paths(theirs_, offer_).front()};
    run_.variant = plan.variant;
    run_.settings = resolve_settings(plan);
    const buffer_layout layout(plan, run_.settings);
    check_memory_limit(plan, run_.settings, layout);
    if (layout.bytes_per_qp() > default_server_memory / run_.settings.queue_pairs) __builtin_trap();
  }

  void report_row(const message::counts& theirs) {
    static const loop_result no_samples;
    report::line(run_, make_row(run_, 8, 1, {theirs, {}}, {theirs, {}}, no_samples, timebase()));
  }

  ibv_device unnamed_{};
  ibv_context context_{};
  port device_;
  message::request request_;
  message::offer offer_;
  message::offer theirs_;
  result run_;
};

}  // namespace

/// The fuzzer supplies kinds and bodies with a one-byte length, which it finds far sooner than
/// whole frames. The same bytes also go through the frame parser and the readers of perftest's
/// QP addresses.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::span input = std::as_bytes(std::span(data, size));
  try {
    frame_parser parser;
    parser.feed(input);
    while (parser.next()) {
    }
  } catch (const error&) {  // NOLINT(bugprone-empty-catch): refusing is right.
  }
  using enum perftest::dest_form;
  for (const perftest::dest_form form : {text, text_with_gid, binary, long_binary}) {
    try {
      if (size >= static_cast<std::size_t>(form))
        perftest::decode(input.first(static_cast<std::size_t>(form)), form);
    } catch (const error&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  try {
    server side;
    while (input.size() >= 2) {
      const std::size_t length =
          std::min(input.size() - 1, 1 + (static_cast<std::size_t>(input[1]) & 0x7f));
      side.take(
          {static_cast<std::uint8_t>(input[0] & std::byte{15}), {&input[1], &input[1] + length}});
      input = input.subspan(1 + length);
    }
  } catch (const error&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
