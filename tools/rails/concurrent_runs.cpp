#include "rails/concurrent_runs.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <verbench/control/accept.hpp>
#include <verbench/measure/clock.hpp>
#include <verbench/verbs/port.hpp>

#include "rails/core_counts.hpp"

namespace verbench::tools {
namespace {

/// The runs meet once they are connected, at the start of each row, and at its end. No meeting has
/// a deadline of its own: each step of a run has one, and a run that ends releases the others.
class rail_group final : public detail::run_group {
 public:
  rail_group(std::span<const rail> rails, const options& opts, result& sum,
             std::vector<nic_run>& nics)
      : rails_(rails), opts_(opts), sum_(sum), nics_(nics) {
    nics_.assign(rails.size(), {sum});
    for (std::size_t i = 0; i < rails.size(); ++i) {
      nics_[i].run.local = rails[i].local;
      nics_[i].run.peer = rails[i].peer;
    }
  }

  void run(const rail_runner& run_one) {
    const std::stop_callback on_interrupt(opts_.stop, [this] { stop_.request_stop(); });
    std::vector<std::jthread> threads;
    try {
      for (std::size_t i = 0; i < rails_.size(); ++i)
        threads.push_back(detail::start_thread([&, i] { run_rail(run_one, i); }));
    } catch (const std::exception& problem) {
      const std::scoped_lock lock(mutex_);
      give_up(problem);
    }
    threads.clear();
    sum_hosts(nics_, sum_);
    show_notices();
    throw_first_problem();
  }

  /// Each run gets cores of its own if there are enough. Several let the scheduler avoid other
  /// programs, and half are left for the far ends of a loopback run.
  std::vector<std::uint32_t> take_cores(role side, std::span<const std::uint32_t> usable,
                                        std::uint32_t threads, bool must_pin) override {
    const std::scoped_lock lock(mutex_);
    const std::size_t part = usable.size() / (2 * rails_.size());
    if (usable.size() < threads * rails_.size() && !must_pin) return {};
    return cores_.take(side, usable, std::max<std::size_t>(part, threads));
  }

  std::uint64_t start_of_row(role side, std::uint64_t earliest_ns) override {
    std::unique_lock lock(mutex_);
    if (side != sum_.side) return earliest_ns;  // The far end of a loopback run.
    if (side == role::server) {
      start_ns_ = std::min(start_ns_.value_or(earliest_ns), earliest_ns);
      return earliest_ns;
    }
    // The threads that wait here must wake and tell their servers before the start.
    constexpr std::uint64_t time_to_wake_ns = 1'000'000;
    start_ns_ = std::max(start_ns_.value_or(0), earliest_ns + time_to_wake_ns);
    meet(lock, [] {});
    return start_ns_.value_or(earliest_ns);
  }

 private:
  void run_rail(const rail_runner& run_one, std::size_t index) {
    std::optional<error> problem;
    try {
      run_one(index, options_for(index), nics_[index].run);
    } catch (const std::exception& thrown) {
      problem = detail::as_error(thrown);
    }
    const std::scoped_lock lock(mutex_);
    nics_[index].problem = problem;
    one_has_ended_ = true;
    all_here_.notify_all();
    if (!problem) return;
    failed_.push_back(index);
    stop_.request_stop();
  }

  options options_for(std::size_t index) {
    options own = on_rail(opts_, rails_[index]);
    own.group = this;
    own.shared_start = true;
    own.stop = stop_.get_token();
    if (own.max_memory) own.max_memory = std::max<std::uint64_t>(*own.max_memory / nics_.size(), 1);
    own.on_notice = [this, index](std::string_view text) {
      const std::scoped_lock lock(mutex_);
      notices_.add(nic_name(rails_[index].local), std::string(text));
    };
    own.on_connected = [this](const result& /*run*/) {
      std::unique_lock lock(mutex_);
      meet(lock, [this] { all_connected(); });
    };
    own.on_row = [this](const result& /*run*/, const row& /*done*/) {
      std::unique_lock lock(mutex_);
      meet(lock, [this] { all_ended_a_row(); });
    };
    return own;
  }

  /// The last run to arrive calls `together`, while the others wait.
  void meet(std::unique_lock<std::mutex>& lock, const std::function<void()>& together) {
    if (one_has_ended_) return;
    if (++waiting_ < rails_.size()) {
      all_here_.wait(lock, [this, met = meetings_] { return meetings_ != met || one_has_ended_; });
      return;
    }
    waiting_ = 0;
    ++meetings_;
    all_here_.notify_all();
    try {
      show_notices();
      together();
    } catch (const std::exception& problem) {
      give_up(problem);
    }
  }

  /// For a problem that is no single NIC's.
  void give_up(const std::exception& problem) {
    own_problem_ = detail::as_error(problem);
    one_has_ended_ = true;
    all_here_.notify_all();
    stop_.request_stop();
  }

  void all_connected() {
    const result& first = nics_.front().run;
    for (const nic_run& nic : nics_) {
      if (nic.run.settings.sizes == first.settings.sizes) continue;
      throw_usage(fmt::format("{} would measure up to {} bytes, and {} up to {}",
                              nic_name(first.local), first.settings.sizes.back(),
                              nic_name(nic.run.local), nic.run.settings.sizes.back()),
                  "give `size` or `mtu` a value that suits both");
    }
    sum_hosts(nics_, sum_);
    if (opts_.on_connected) opts_.on_connected(sum_);
  }

  void all_ended_a_row() {
    const std::uint64_t now_ns = detail::steady_ns();
    const std::uint64_t began_ns = std::exchange(start_ns_, std::nullopt).value_or(now_ns);
    const row done = sum_of_last_rows(nics_, now_ns - std::min(began_ns, now_ns));
    // An endless run keeps only its latest rows.
    if (sum_.rows.size() == nics_.front().run.rows.size()) sum_.rows.erase(sum_.rows.begin());
    sum_.rows.push_back(done);
    if (opts_.on_row) opts_.on_row(sum_, done);
  }

  void show_notices() {
    for (const std::string& line : notices_.take(rails_.size())) detail::notify(opts_, line);
  }

  /// A run that was only stopped, here or by its peer, is not the cause. Of several that failed by
  /// themselves, the later ones get a notice.
  void throw_first_problem() {
    if (own_problem_) throw error(*own_problem_);
    if (failed_.empty()) return;
    std::optional<error> first;
    for (const std::size_t index : failed_) {
      const error& problem = nics_[index].problem.value();
      if (problem.cause().ends_with("interrupted")) continue;
      // Bad usage is not the fault of the NIC that met it first.
      if (problem.kind() == failure::bad_usage || problem.cause().starts_with(busy_server)) {
        first = first.value_or(problem);
      } else if (first) {
        notices_.add(nic_name(rails_[index].local), problem.cause());
      } else {
        first = error_of_nic(rails_[index].local, problem);
      }
    }
    show_notices();
    throw error(first.value_or(nics_[failed_.front()].problem.value()));
  }

  std::span<const rail> rails_;
  const options& opts_;
  result& sum_;
  std::vector<nic_run>& nics_;
  std::stop_source stop_;

  std::mutex mutex_;  ///< Guards everything below, and the calls of the callbacks in `opts_`.
  std::condition_variable all_here_;
  std::size_t waiting_ = 0;
  std::uint64_t meetings_ = 0;
  bool one_has_ended_ = false;
  std::optional<std::uint64_t> start_ns_;  ///< Of the current row.
  std::vector<std::size_t> failed_;        ///< In the order of failure.
  std::optional<error> own_problem_;
  lines_by_nic notices_;
  core_counts cores_;
};

/// One connection for each rail, in the order of `rails`. Any other client is turned away.
std::vector<std::optional<detail::pending_client>> accept_each(std::span<const rail> rails,
                                                               const detail::any_listener& listener,
                                                               const options& own) {
  const std::chrono::seconds limit = detail::stall_limit_for(own, 0);
  std::size_t arrived = 0;
  const detail::acceptor in_time = [&, give_up = detail::after(limit)](deadline until) {
    if (!detail::expired(give_up)) return listener.accept(until);
    throw_failure(fmt::format("the client began only {} of its {} runs in {} s", arrived,
                              rails.size(), limit.count()),
                  "see its output");
  };
  detail::client_acceptor acceptor(in_time, own, detail::accepted_peers::verbench);
  std::vector<std::optional<detail::pending_client>> clients(rails.size());
  while (arrived < rails.size()) {
    detail::pending_client client = acceptor.accept();
    const auto wanted = std::ranges::find_if(rails, [&](const rail& ends) {
      return on_rail({}, {ends.peer, ends.local}).peer_device == client.request.wanted.peer_device;
    });
    const auto index = static_cast<std::size_t>(wanted - rails.begin());
    if (wanted == rails.end() || clients[index]) {
      acceptor.reject(std::move(client),
                      {failure::run_failed, fmt::format("{} with another client", busy_server)});
      continue;
    }
    clients[index] = std::move(client);
    ++arrived;
  }
  return clients;
}

}  // namespace

void run_on_rails(std::span<const rail> rails, const options& opts, const rail_runner& run_one,
                  result& sum, std::vector<nic_run>& nics) {
  if (rails.size() == 1) return run_one(0, on_rail(opts, rails.front()), sum);
  rail_group(rails, opts, sum, nics).run(run_one);
}

void accept_rail_clients(peer_options& peer, const rail_server& server) {
  peer.serve_rails = [server, on_request = peer.on_request](detail::pending_client&& first,
                                                            const detail::any_listener& listener) {
    const std::vector<rail> rails = answer_pairing(std::move(first), server.own);
    auto clients = accept_each(rails, listener, server.own);
    const rail_runner serve_one = [&](std::size_t index, options own, result& run) {
      detail::pending_client& client = clients[index].value();
      try {
        if (rails.size() > 1) server.check();
      } catch (const error& problem) {
        detail::refuse_request(std::move(client), problem);
        throw;
      }
      // These two are the client's to decide.
      own.peer_device.clear();
      own.shared_start = false;
      if (on_request) on_request(own, client.request.variant, client.request.wanted);
      detail::entry::serve({detail::find_variant(server.variants, server.variant), own,
                            detail::entry::any_setup, server.variants},
                           std::move(client), run);
    };
    options shared = server.own;
    shared.max_memory = shared.max_memory.value_or(detail::default_server_memory);
    run_on_rails(rails, shared, serve_one, server.sum, server.nics);
  };
}

error error_of_nic(const host& nic, const error& problem) {
  if (problem.cause().starts_with(detail::label(nic.device, nic.device_port) + ' ')) return problem;
  return {problem.kind(), nic_name(nic) + ": " + problem.cause(), problem.remedy()};
}

void lines_by_nic::add(const std::string& nic, const std::string& text) {
  const auto same = std::ranges::find(lines_, text, &line::text);
  std::vector<std::string>& nics =
      (same != lines_.end() ? *same : lines_.emplace_back(line{text, {}})).nics;
  if (std::ranges::find(nics, nic) == nics.end()) nics.push_back(nic);
}

std::vector<std::string> lines_by_nic::take(std::size_t nic_count) {
  std::vector<std::string> texts;
  for (line& each : std::exchange(lines_, {})) {
    std::ranges::sort(each.nics);
    texts.push_back(each.nics.size() == nic_count
                        ? each.text
                        : fmt::format("{}: {}", fmt::join(each.nics, ", "), each.text));
  }
  return texts;
}

}  // namespace verbench::tools
