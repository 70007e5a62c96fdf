#pragma once
// What a reader of the table should know and cannot see in it.

#include <cstdint>
#include <string_view>
#include <utility>

#include <fmt/format.h>

#include <verbench/measure/result.hpp>
#include <verbench/protocol/diagnose.hpp>
#include <verbench/protocol/options.hpp>

namespace verbench::detail {

class remarks {
 public:
  remarks(const result& run, const options& given) : run_(run), given_(given) {
    if (run.local.software) {
      notify(given,
             fmt::format("{} is a software device: these figures describe this CPU, not a NIC",
                         run.local.device));
    }
  }

  /// Throws if the row is no measurement, because its data did not arrive.
  void review(const row& done) {
    review(done.size, done.from_client, role::client);
    if (done.from_server) review(done.size, *done.from_server, role::server);
    if (done.latency && done.latency->samples < 1000 && run_.settings.duration_s == 0 &&
        !run_.settings.data_validation && !std::exchange(said_few_samples_, true)) {
      notify(given_, fmt::format("with {} samples, the {} just the maximum", done.latency->samples,
                                 done.latency->samples < 100 ? "99% and 99.9% percentiles are"
                                                             : "99.9% percentile is"));
    }
  }

 private:
  void review(std::uint32_t size, const traffic& flow, role sender) {
    const bool no_trace = !flow.delivered && flow.intact_bytes == 0U;
    if ((flow.delivered == 0U || no_trace) && flow.sent != 0) {
      fail(fmt::format("at {} bytes, none of the {}'s {} messages arrived [{}]", size, name(sender),
                       flow.sent, describe_ends(run_, 0)),
           "try -c RC, which names the fault, and a lower -m if smaller messages pass");
    }
    if (const std::uint64_t lost = flow.lost().value_or(0); lost != 0) {
      notify(given_,
             fmt::format(
                 "at {} bytes, {} of the {}'s {} messages were lost, and do not count as bandwidth",
                 size, lost, name(sender), flow.sent));
    } else if (flow.intact_bytes.value_or(size) != size) {
      const std::string what = fmt::format(
          "at {} bytes, requests completed, but their data did not arrive: a message is wrong from "
          "offset {}",
          size, *flow.intact_bytes);
      // UC writes may simply have lost their later packets.
      if (!flow.delivered) return notify(given_, what);
      fail(fmt::format("{} [{}]", what, describe_ends(run_, 0)),
           "--data_validation names the first such message; see dmesg on both hosts");
    }
    if (flow.atomic_counter.value_or(flow.warmup + flow.sent) != flow.warmup + flow.sent) {
      notify(given_, fmt::format("{} atomics completed, but their target counted {}",
                                 flow.warmup + flow.sent, *flow.atomic_counter));
    }
  }

  const result& run_;
  const options& given_;
  bool said_few_samples_ = false;
};

}  // namespace verbench::detail
