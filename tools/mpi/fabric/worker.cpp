// Each rank's side of the dispatch.

#include <atomic>
#include <future>
#include <list>
#include <utility>

#include <fmt/format.h>

#include <verbench/exchange/mpi.hpp>

#include "bench/json_file.hpp"
#include "bench/roles.hpp"
#include "bench/verdict.hpp"
#include "mpi/fabric/coordination.hpp"
#include "mpi/fabric/port_assignment.hpp"

namespace verbench::tools::mpi::fabric {
namespace {

/// Two ranks may have a run in each direction, and a stuck one may leave messages behind. MPI
/// promises tags up to 32767.
int tag_of(std::uint32_t step, flow pair) {
  return static_cast<int>(2 + (2 * (step % 16000)) + (pair.from < pair.to ? 0 : 1));
}

/// This rank's end of one flow, on a thread of its own.
class end_of_flow {
 public:
  end_of_flow(const order& given, const member& self, flow pair, bool is_client, exchange::mpi link,
              std::shared_future<void> go)
      : asked_(given.asked), variants_(given.variants) {
    options& wanted = asked_.opts;
    wanted.device = self.identity.device;
    wanted.device_port = self.identity.device_port;
    // Those that come while it connects are the same for every pair.
    wanted.on_notice = [this, is_client, pair](std::string_view text) {
      const std::string about =
          is_ready_ ? fmt::format("rank {} to rank {}: ", pair.from, pair.to) : "";
      if (is_client) notices.push_back(about + std::string(text));
    };
    wanted.on_connected = [this, go = std::move(go)](const result& /*run*/) {
      is_ready_ = true;
      go.wait();
    };
    outcome_ = std::async(std::launch::async, [this, is_client, own = std::move(link)]() mutable {
      reading taken = run_as(is_client, detail::channel_over(std::move(own)));
      is_ready_ = true;
      return taken;
    });
  }

  /// It has connected, or failed to.
  [[nodiscard]] bool is_ready() const { return is_ready_; }

  /// A run ends by itself, at the latest at its time limit. The rest is valid from then on.
  reading await() { return outcome_.get(); }

  result run;
  std::vector<std::string> notices;

 private:
  /// A server's reading has only its problem, if any.
  reading run_as(bool is_client, std::unique_ptr<detail::channel> link) {
    reading taken;
    try {
      if (!is_client) {
        serve_one_run(detail::read_request(std::move(link), asked_.opts), asked_.opts, variants_,
                      run);
        return taken;
      }
      play_role_over(std::move(link), asked_, variants_, run);
      for (const row& done : run.rows)
        taken.values.push_back(
            done.latency ? done.latency->median_us
                         : done.bandwidth.value_or(bandwidth_figures{}).bytes_per_s * 8 / 1e9);
      check_limits(run, asked_.limits, asked_.output.look.unit);
    } catch (const std::exception& problem) {
      const auto* const ours = dynamic_cast<const error*>(&problem);
      taken.exit_code =
          static_cast<std::uint8_t>(ours != nullptr ? ours->kind() : failure::run_failed);
      taken.problem = std::string(problem.what()).substr(0, 1000);
    }
    return taken;
  }

  benchmark_arguments asked_;
  variant_list variants_;
  std::atomic<bool> is_ready_ = false;
  std::future<reading> outcome_;
};

class follower {
 public:
  follower(const order& given, rank self, std::mutex& turn)
      : given_(given),
        self_(self),
        turn_(turn),
        orders_(MPI_COMM_WORLD, orders_tag, &turn),
        replies_(MPI_COMM_WORLD, replies_tag, &turn) {}

  int follow(std::size_t place_on_host) {
    seat_ = take_seat(given_, place_on_host);
    send({.what = reply::kind::present, .self = seat_});
    for (;;) {
      const instruction next = await_instruction([] { return false; }).value_or(instruction{});
      if (next.what == instruction::kind::finish) return next.exit_code;
      if (!next.flows.empty()) take_step(next);
    }
  }

 private:
  void send(const reply& message) {
    post(replies_, 0, message);
    replies_.flush(detail::after(given_.timeout()));
  }

  /// Nothing if `is_over` comes first.
  std::optional<instruction> await_instruction(
      const std::function<bool()>& is_over,
      std::chrono::milliseconds slice = std::chrono::seconds(1)) {
    const std::chrono::seconds limit = step_limit(given_) + std::chrono::minutes(1);
    for (const deadline give_up = detail::after(limit); !is_over();) {
      if (const auto letter = orders_.take(0, detail::after(slice)))
        return detail::wire::decode<instruction>(letter->bytes);
      if (detail::expired(give_up))
        throw_failure(fmt::format("rank 0 has been silent for {} s", limit.count()));
    }
    return std::nullopt;
  }

  void take_step(const instruction& told) {
    std::list<end_of_flow> ends;
    std::promise<void> start;  // After them, so that its end releases them whatever happens.
    const std::shared_future<void> go = start.get_future();
    for (const flow pair : told.flows) {
      const bool is_client = pair.from == self_;
      const int peer = static_cast<int>(is_client ? pair.to : pair.from);
      ends.emplace_back(given_, seat_, pair, is_client,
                        exchange::mpi(MPI_COMM_WORLD, peer, tag_of(told.step, pair), &turn_), go);
    }
    const auto all_ready = [&] { return std::ranges::all_of(ends, &end_of_flow::is_ready); };
    if (!await_instruction(all_ready, std::chrono::milliseconds(1))) {
      send({reply::kind::ready, told.step});
      await_instruction([] { return false; });
    }
    start.set_value();

    reply done{reply::kind::done, told.step};
    for (end_of_flow& each : ends) {
      done.readings.push_back(each.await());
      for (const std::string& notice : each.notices) {
        if (done.notices.size() < most_notices) done.notices.push_back(notice);
      }
      if (each.run.side != role::client || each.run.settings.sizes.empty() ||
          std::exchange(has_described_, true))
        continue;
      done.runs = {each.run.settings.sizes.front(), options_as_json(each.run.settings)};
    }
    send(done);
  }

  const order& given_;
  rank self_;
  std::mutex& turn_;
  detail::mpi_mailbox orders_;
  detail::mpi_mailbox replies_;
  member seat_;
  bool has_described_ = false;
};

}  // namespace

int follow_instructions(const order& given, rank self, std::size_t place_on_host,
                        std::mutex& turn) {
  return follower(given, self, turn).follow(place_on_host);
}

}  // namespace verbench::tools::mpi::fabric
