#include "soak/load.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <random>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/kernel/poster.hpp>
#include <verbench/os/random.hpp>
#include <verbench/run/explain_error.hpp>
#include <verbench/run/loop_runner.hpp>
#include <verbench/verbs/async_events.hpp>

namespace verbench::tools::soak {

void load_meter::add_probe(std::chrono::nanoseconds round_trip) {
  const std::scoped_lock lock(mutex_);
  round_trips_ns_.record(static_cast<std::uint64_t>(round_trip.count()));
}

results::nic_interval load_meter::take() {
  // Each message crosses once in each direction.
  const double bits_each_way = static_cast<double>(bytes_.exchange(0)) * 8 / 2;
  const deadline since = std::exchange(taken_at_, detail::steady_now());
  const double seconds = std::chrono::duration<double>(taken_at_ - since).count();
  detail::histogram taken;
  {
    const std::scoped_lock lock(mutex_);
    std::swap(taken, round_trips_ns_);
  }
  results::nic_interval figures{.gbps = bits_each_way / seconds / 1e9, .probes = taken.count()};
  if (figures.probes == 0) return figures;
  figures.p50_us = taken.percentile(500) / 1e3;
  figures.p99_us = taken.percentile(990) / 1e3;
  figures.max_us = static_cast<double>(taken.max()) / 1e3;
  return figures;
}

namespace {

using detail::loop_error;
using detail::qp_context;
using namespace std::chrono_literals;

constexpr std::uint32_t probe_bytes = 8;
constexpr auto pause_between_probes = 1ms;

/// Posts one signalled WR between `local` and the start of the QP's remote memory.
template <detail::poster Poster>
int post_with(const detail::loop_args& args, std::uint32_t qp_index, const std::byte* local) {
  qp_context& qp = args.qps[qp_index];
  // NOLINTNEXTLINE(misc-const-correctness): ibv_post_send's poster changes it
  typename Poster::state state(qp, qp_index, args, Poster::verb);
  Poster poster(state);
  poster.send_from(local, qp);
  poster.signal(0, detail::wr_id_fields{qp_index, 1}.packed());
  poster.start();
  poster.add(0, {detail::address_of(local), 0});
  return poster.submit(0, 1);
}

template <verb_kind Verb>
int post_one(const detail::loop_args& args, std::uint32_t qp_index, const std::byte* local) {
  using detail::wr_poster;
  const qp_context& qp = args.qps[qp_index];
  if (qp.qp_ex == nullptr) return post_with<detail::post_send_poster<Verb>>(args, qp_index, local);
  if (qp.remote_ah == nullptr)
    return post_with<wr_poster<Verb, false, addressed_by::qp>>(args, qp_index, local);
  return post_with<wr_poster<Verb, false, addressed_by::address_handle>>(args, qp_index, local);
}

/// A QP has two different messages, three local slots for them, and one remote slot. Round trip k
/// carries message k % 2 from local slot k to local slot k + 2, modulo 3. So each write and each
/// read overwrites the other message, and a WR that moves nothing shows as damage too.
/// The probe's QP writes one message once, and then only reads it back.
struct qp_state {
  std::uint64_t round_trips = 0;
  std::optional<deadline> posted_at{};  ///< Set while its one WR is in flight.
  bool is_reading = false;
};

class circulating_load {
 public:
  circulating_load(const soak_connection& connection, load_control& control)
      : connection_(connection),
        control_(control),
        memory_(connection.self.payload.memory()),
        args_(detail::loop_args_for(connection.self, connection.server.shared())),
        timeout_(detail::stall_limit_for(connection.self.plan.opts, 0)),
        qps_(args_.qps.size()),
        probe_qp_(static_cast<std::uint32_t>(qps_.size() - 1)) {
    args_.size = connection.self.settings.sizes.front();
    args_.inline_size = 0;
    probe_args_ = args_;
    probe_args_.size = probe_bytes;
    fill_messages();
  }

  void run() {
    try {
      for (std::uint32_t qp = 0; qp <= probe_qp_; ++qp) post_next(qp);
      while (!control_.finishing) step();
      // What is in flight has been counted in part, so let it come back and be validated.
      const auto in_flight = [](const qp_state& qp) { return qp.posted_at.has_value(); };
      while (std::ranges::any_of(qps_, in_flight)) step();
    } catch (const error&) {
      validate_all();
      throw;
    }
    validate_all();
  }

 private:
  [[nodiscard]] const detail::loop_args& args_of(std::uint32_t qp) const {
    return qp == probe_qp_ ? probe_args_ : args_;
  }

  /// Every message is its own stretch of one random sequence.
  [[nodiscard]] std::span<const std::byte> message(std::uint32_t qp, std::uint64_t number) const {
    return std::span(random_bytes_).subspan((qp * std::size_t{2}) + (number % 2), args_of(qp).size);
  }

  [[nodiscard]] std::span<std::byte> slot(std::uint32_t qp, std::uint64_t number) const {
    const std::size_t stride = detail::slot_bytes(connection_.self.settings);
    return {args_.qps[qp].send_buffer + (number % 3 * stride), args_of(qp).size};
  }

  void fill_messages() {
    std::mt19937_64 random(detail::random_word());
    random_bytes_.resize(args_.size + (qps_.size() * 2));
    // Neighbours differ, so a QP's two messages differ in every byte.
    std::uint64_t last = 0;
    for (std::byte& each : random_bytes_)
      each = static_cast<std::byte>(last += 1 + (random() % 255));
    for (std::uint32_t qp = 0; qp <= probe_qp_; ++qp) {
      for (const std::uint64_t number : {0U, 1U}) {
        memory_.fill(slot(qp, number), [&](std::span<std::byte> bytes) {
          std::ranges::copy(message(qp, number), bytes.begin());
        });
      }
    }
  }

  void validate_slot(std::uint32_t qp, std::uint64_t number) const {
    const std::span<const std::byte> sent = message(qp, number);
    const std::span<const std::byte> found = memory_.read(slot(qp, number));
    if (std::memcmp(sent.data(), found.data(), sent.size()) == 0) return;
    const auto [in_sent, in_found] = std::ranges::mismatch(sent, found);
    throw corrupt_data(
        failure::run_failed,
        fmt::format("byte {} of a message of {} bytes went out as {:#04x} and came back as "
                    "{:#04x}, within {} round trips on its QP",
                    in_sent - sent.begin(), sent.size(), std::to_integer<unsigned>(*in_sent),
                    std::to_integer<unsigned>(*in_found), qps_[qp].round_trips));
  }

  /// No read is landing in the two slots that this looks at, so the QP need not be idle.
  void validate(std::uint32_t qp) const {
    validate_slot(qp, qps_[qp].round_trips);
    validate_slot(qp, qps_[qp].round_trips + 1);
  }

  void validate_all() const {
    for (std::uint32_t qp = 0; qp < probe_qp_; ++qp) validate(qp);
  }

  /// Takes about 1% of the thread's time, in pieces that the other QPs' WRs in flight cover.
  void validate_next(deadline now) {
    validate(std::exchange(next_to_validate_, (next_to_validate_ + 1) % probe_qp_));
    const std::chrono::nanoseconds took = detail::steady_now() - now;
    validation_due_ = now + std::clamp<std::chrono::nanoseconds>(100 * took, 10ms, 1s);
  }

  void post_next(std::uint32_t index) {
    qp_state& qp = qps_[index];
    qp.posted_at = detail::steady_now();
    const std::uint64_t trip = index == probe_qp_ ? 0 : qp.round_trips;
    const int code =
        qp.is_reading
            ? post_one<verb_kind::read>(args_of(index), index, slot(index, trip + 2).data())
            : post_one<verb_kind::write>(args_of(index), index, slot(index, trip).data());
    if (code != 0) fail({.what = loop_error::kind::post_send, .code = code, .qp_index = index});
  }

  /// The next read would overwrite any damage, so each one is validated at once.
  void complete_probe(deadline posted_at, deadline now) {
    qp_state& qp = qps_[probe_qp_];
    if (!std::exchange(qp.is_reading, true)) return post_next(probe_qp_);
    control_.meter.add_probe(now - posted_at);
    probe_due_ = now + pause_between_probes;
    ++qp.round_trips;
    validate_slot(probe_qp_, 2);
    memory_.clear(slot(probe_qp_, 2));
  }

  void complete(std::uint32_t index, deadline now) {
    qp_state& qp = qps_[index];
    const deadline posted_at = std::exchange(qp.posted_at, std::nullopt).value();
    if (index == probe_qp_) return complete_probe(posted_at, now);
    control_.meter.add_message(args_.size);
    args_.shared->progress.store(++completed_, std::memory_order_relaxed);
    qp.is_reading = !qp.is_reading;
    if (!qp.is_reading) {
      ++qp.round_trips;
      control_.last_round_trip = now;
      if (!std::exchange(has_round_trip_, true)) control_.on_first_round_trip();
    }
    if (qp.is_reading || !control_.finishing) post_next(index);
  }

  void step() {
    std::array<ibv_wc, 16> completions;  // NOLINT(*-member-init): ibv_poll_cq fills it
    const int count = ibv_poll_cq(args_.send_cq, completions.size(), completions.data());
    const deadline now = detail::steady_now();
    if (count < 0) fail({.what = loop_error::kind::poll});
    for (const ibv_wc& each : std::span(completions).first(static_cast<std::size_t>(count))) {
      if (each.status != IBV_WC_SUCCESS)
        fail(loop_error::of(loop_error::kind::send_completion, each));
      complete(detail::wr_id_fields::of(each).qp_index, now);
      last_completion_ = now;
    }
    if (count == 0) wait_for_completions(now);
    if (args_.shared->stop) fail({.what = loop_error::kind::stopped});
    // Validation would add its time to a probe in flight.
    if (qps_[probe_qp_].posted_at || control_.finishing) return;
    if (now >= validation_due_) validate_next(now);
    if (now >= probe_due_) post_next(probe_qp_);
  }

  void wait_for_completions(deadline now) {
    for (std::uint32_t index = 0; now >= stall_check_due_ && index < qps_.size(); ++index) {
      if (now - qps_[index].posted_at.value_or(now) > timeout_)
        fail({.what = loop_error::kind::stalled, .qp_index = index});
    }
    if (now >= stall_check_due_) stall_check_due_ = now + detail::wait_slice;
    // A loaded link completes a WR every few microseconds, so this costs it nothing.
    if (now - last_completion_ > 100us) std::this_thread::yield();
  }

  /// A port that went down, or the server's own error, explains more than a failed WR does.
  [[noreturn]] void fail(loop_error problem) const {
    if (const auto down = detail::error_if_down_now(connection_.self.plan.device))
      throw error(*down);
    connection_.server.check(detail::may_be_caused_by_peer(problem) ? 250ms : 0ms);
    if (problem.what == loop_error::kind::stalled)
      throw_failure(fmt::format("a WR has not completed for {} s", timeout_.count()));
    detail::loop_result found;
    found.problem = problem;
    found.sent = completed_;
    throw detail::diagnose({connection_.run, args_, found, 0, 0, 0, timeout_});
  }

  const soak_connection& connection_;
  load_control& control_;
  const detail::buffer& memory_;
  detail::loop_args args_;
  detail::loop_args probe_args_;
  std::chrono::seconds timeout_;
  std::vector<qp_state> qps_;
  std::uint32_t probe_qp_;  ///< Also the number of QPs that carry the load.
  std::vector<std::byte> random_bytes_;
  std::uint64_t completed_ = 0;
  bool has_round_trip_ = false;
  std::uint32_t next_to_validate_ = 0;
  deadline last_completion_{};
  deadline probe_due_{};
  deadline validation_due_{};
  deadline stall_check_due_{};
};

}  // namespace

void run_load(const soak_connection& connection, load_control& control) {
  circulating_load(connection, control).run();
}

}  // namespace verbench::tools::soak
