#pragma once
// The worker, which runs on every rank and follows the coordinator's instructions.

#include <atomic>
#include <future>
#include <list>
#include <utility>

#include <fmt/format.h>

#include <verbench/config/memory_choice.hpp>
#include <verbench/exchange/mpi.hpp>

#include "bench/verdict.hpp"
#include "common/counter_limits.hpp"
#include "mpi/fabric/coordination.hpp"
#include "mpi/fabric/local_ports.hpp"
#include "remote/gpus.hpp"
#include "remote/requests.hpp"
#include "results/json/fabric.hpp"
#include "results/text/memory_notice.hpp"

namespace verbench::tools::mpi::fabric {

/// The tag depends on the direction, since both may run at once, and on the step, since a stuck
/// rank may leave old messages. MPI guarantees tags up to 32767.
inline int tag_of(std::uint32_t step, flow pair) {
  return static_cast<int>(2 + (2 * (step % 16000)) + (pair.from < pair.to ? 0 : 1));
}

/// This rank's end of one flow, on a thread of its own.
class flow_endpoint {
 public:
  flow_endpoint(const arguments& args, const member& self, flow pair, bool is_client,
                exchange::mpi link, std::shared_future<void> go)
      : is_ping(pair.pings != 0),
        benchmark_(is_ping ? args.ping : args.benchmark),
        variants_(is_ping ? args.ping_variants : args.variants) {
    options& opts = benchmark_.opts;
    if (is_ping) opts.iterations = pair.pings;
    if (pair.label != 0) opts.flow_labels = {pair.label};
    opts.device = self.identity.device;
    opts.device_port = self.identity.device_port;
    // Notices during set-up are the same for every pair, so only later ones name the pair.
    opts.on_notice = [this, is_client, pair](std::string_view text) {
      const std::string about =
          is_ready_ ? fmt::format("rank {} to rank {}: ", pair.from, pair.to) : "";
      // Each rank's GPU would fill the few notices that are shown. The result has them all.
      if (is_client && !is_ping && !results::read_memory_notice(text))
        notices.push_back(about + std::string(text));
    };
    opts.on_connected = [this, go = std::move(go)](const result& /*run*/) {
      is_ready_ = true;
      go.wait();
    };
    outcome_ = std::async(std::launch::async, [this, is_client, own = std::move(link)]() mutable {
      run_result measured = run_as(is_client, detail::channel_over(std::move(own)));
      is_ready_ = true;
      return measured;
    });
  }

  /// Whether it has connected, or has failed.
  [[nodiscard]] bool is_ready() const { return is_ready_; }

  /// Waits for the run, which its time limit bounds. `run` and `notices` are valid afterwards.
  run_result await() { return outcome_.get(); }

  /// The counters of this end's port that rose by more than their limits.
  [[nodiscard]] std::vector<counter> own_over_limits() const {
    return over_limits(benchmark_.limits.counters, run.local.counters);
  }

  bool is_ping;
  result run;
  std::vector<std::string> notices;

 private:
  /// On the server, the result holds only the error, if any.
  run_result run_as(bool is_client, std::unique_ptr<detail::channel> link) {
    run_result measured;
    try {
      if (!is_client) {
        serve_run(detail::read_request(std::move(link), benchmark_.opts), benchmark_.opts,
                  variants_, run);
        return measured;
      }
      request_run(std::move(link), benchmark_.opts, benchmark_.variant, variants_, run);
      for (const row& done : run.rows) {
        const double gbps = done.bandwidth ? done.bandwidth->bytes_per_s * 8 / 1e9 : 0;
        measured.values.push_back(done.latency ? done.latency->median_us : gbps);
      }
      // Each end reports its own counters, so that a bad port is named without its partners.
      pass_limits limits = benchmark_.limits;
      if (!own_over_limits().empty() || !over_limits(limits.counters, run.peer.counters).empty())
        limits.counters.clear();
      check_limits(run, limits, benchmark_.output.look.unit);
      for (const std::string& notice : half_checked_limits(run, limits.counters))
        benchmark_.opts.on_notice(notice);
    } catch (const std::exception& problem) {
      measured.exit_code = static_cast<std::uint8_t>(detail::as_error(problem).kind());
      measured.problem = std::string(problem.what()).substr(0, 1000);
    }
    return measured;
  }

  benchmark_arguments benchmark_;
  variant_list variants_;
  std::atomic<bool> is_ready_ = false;
  std::future<run_result> outcome_;
};

class worker {
 public:
  worker(const arguments& args, rank self, std::mutex& mpi_mutex)
      : args_(args),
        self_(self),
        mpi_mutex_(mpi_mutex),
        instructions_(MPI_COMM_WORLD, instructions_tag, &mpi_mutex),
        replies_(MPI_COMM_WORLD, replies_tag, &mpi_mutex) {}

  /// Returns the exit code that the coordinator sends.
  int serve() {
    send({.what = reply::kind::ports, .ports = list_local_ports(args_)});
    for (;;) {
      const instruction next = await_instruction([] { return false; }).value_or(instruction{});
      if (next.what == instruction::kind::finish) return next.exit_code;
      if (next.what == instruction::kind::take_port) say_hello(next.port);
      if (!next.flows.empty()) run_step(next);
    }
  }

 private:
  void say_hello(const assignment& given) {
    member_ = take_port(given);
    if (member_.problem.empty()) open_gpus();
    send({.what = reply::kind::hello, .self = member_});
  }

  /// A slow start in the first step would keep its runs from starting together.
  void open_gpus() {
    const options& as_client = args_.benchmark.opts;
    options as_server = as_client;
    if (!as_client.peer_memory.empty())
      set_memory(as_server, parse_memory_choice(as_client.peer_memory, "--peer_memory"));
    member_.identity.memory.kind =
        memory_of(memory_of(as_client).is_gpu() ? as_client : as_server).kind;
    try {
      gpus_.open(as_client, member_.identity);
      gpus_.open(as_server, member_.identity);
    } catch (const error& problem) {
      member_.problem = problem.what();
    }
  }

  void send(const reply& message) {
    post(replies_, 0, message);
    replies_.flush(detail::after(args_.timeout()));
  }

  /// Returns nothing if `should_stop` becomes true first.
  std::optional<instruction> await_instruction(
      const std::function<bool()>& should_stop,
      std::chrono::milliseconds slice = std::chrono::seconds(1)) {
    const std::chrono::seconds limit =
        step_limit(args_) + args_.gpu_start_limit + std::chrono::minutes(1);
    for (const deadline timeout_at = detail::after(limit); !should_stop();) {
      if (const auto message = instructions_.take(0, detail::after(slice)))
        return detail::wire::decode<instruction>(message->bytes);
      if (detail::expired(timeout_at))
        throw_failure(fmt::format("rank 0 has been silent for {} s", limit.count()));
    }
    return std::nullopt;
  }

  void run_step(const instruction& output) {
    std::list<flow_endpoint> ends;
    std::promise<void> start;  // Destroyed before `ends`, which unblocks their threads.
    const std::shared_future<void> go = start.get_future();
    for (const flow pair : output.flows) {
      const bool is_client = pair.from == self_;
      const int peer = static_cast<int>(is_client ? pair.to : pair.from);
      ends.emplace_back(args_, member_, pair, is_client,
                        exchange::mpi(MPI_COMM_WORLD, peer, tag_of(output.step, pair), &mpi_mutex_),
                        go);
    }
    const auto all_ready = [&] { return std::ranges::all_of(ends, &flow_endpoint::is_ready); };
    if (!await_instruction(all_ready, std::chrono::milliseconds(1))) {
      send({reply::kind::ready, output.step});
      await_instruction([] { return false; });
    }
    start.set_value();

    reply done{reply::kind::done, output.step};
    for (flow_endpoint& each : ends) {
      done.results.push_back(each.await());
      if (each.is_ping) continue;
      keep_highest(done.over_limits, each.own_over_limits());
      for (const std::string& notice : each.notices) {
        if (done.notices.size() < max_notices) done.notices.push_back(notice);
      }
      if (memory_info& known = member_.identity.memory; !known.ordinal &&
                                                        each.run.local.memory.ordinal &&
                                                        each.run.local.memory.kind == known.kind) {
        known = each.run.local.memory;
        done.self = member_;
      }
      if (each.run.side != role::client || each.run.settings.sizes.empty() ||
          std::exchange(has_described_, true))
        continue;
      done.runs = {each.run.settings.sizes.front(), results::encode_options(each.run.settings)};
    }
    send(done);
  }

  const arguments& args_;
  rank self_;
  std::mutex& mpi_mutex_;
  detail::mpi_mailbox instructions_;
  detail::mpi_mailbox replies_;
  member member_;
  held_gpus gpus_;
  bool has_described_ = false;
};

}  // namespace verbench::tools::mpi::fabric
