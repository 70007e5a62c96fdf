#pragma once
// The coordinator, which runs on rank 0.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "common/output.hpp"
#include "mpi/command.hpp"
#include "mpi/fabric/coordination.hpp"

namespace verbench::tools::mpi::fabric {

/// A run fails if either end fails. The server's error is kept, since it may add information.
inline void merge_server_result(run_result& run, const run_result& server) {
  if (server.problem.empty()) return;
  if (!run.values.empty()) run = {{}, "the server failed", server.exit_code};
  run.server_problem = server.problem;
}

class coordinator {
 public:
  /// Learns each rank's ports, gives it one, and waits for its hello. `hosts` has each rank's host.
  coordinator(const arguments& args, std::span<const std::string> hosts, std::mutex& mpi_mutex)
      : members(hosts.size()),
        args_(args),
        instructions_(MPI_COMM_WORLD, instructions_tag, &mpi_mutex),
        replies_(MPI_COMM_WORLD, replies_tag, &mpi_mutex) {
    std::vector<port_list> lists(hosts.size(), {{}, std::string(stuck_problem)});
    gather(reply::kind::ports, args.timeout(),
           [&](rank from, reply answer) { lists[from] = std::move(answer.ports); });
    ports = assign_ports(hosts, lists,
                         {.are_listed = !args.devices.excludes && args.devices.names.size() > 1,
                          .needs_equal_shares = args.schedule.pattern == pattern::rails});
    for (rank each = 0; each < members.size(); ++each) {
      post(instructions_, each,
           instruction{.what = instruction::kind::take_port, .port = ports.ranks[each]});
    }
    gather(reply::kind::hello, args.timeout() + args.gpu_start_limit,
           [&](rank from, reply answer) { members[from] = answer.self.value_or(member{}); });
    for (rank each = 0; each < members.size(); ++each) {
      members[each].identity.name = hosts[each];
      members[each].rail = ports.ranks[each].rail;
    }
  }

  /// Connects the flows, starts them together, and waits for them.
  std::vector<run_result> measure(std::span<const flow> flows) {
    const run_result no_reply{
        {}, "a rank stopped answering", static_cast<std::uint8_t>(failure::run_failed)};
    step now{flows, std::vector(flows.size(), no_reply), std::vector<run_result>(flows.size()), {}};
    std::vector<instruction> instructions(members.size(), {instruction::kind::connect, ++steps_});
    for (std::size_t index = 0; index < flows.size(); ++index) {
      const rank from = flows[index].from;
      const rank to = flows[index].to;
      if (!members[from].problem.empty() || !members[to].problem.empty()) continue;
      for (const rank end : {from, to}) {
        instructions[end].flows.push_back(flows[index]);
        step::part& own = now.active[end];
        own.indices.push_back(index);
        ++own.active_partners;
        own.due = detail::after(step_limit(args_));
      }
    }
    // Idle ranks get an empty instruction, which shows them that rank 0 is alive.
    for (rank each = 0; each < members.size(); ++each)
      post(instructions_, each, instructions[each]);
    await_replies(now);
    for (std::size_t index = 0; index < flows.size(); ++index)
      merge_server_result(now.results[index], now.server_results[index]);
    return std::move(now.results);
  }

  /// Returns false if a rank is stuck. MPI_Finalize would then hang.
  bool stop_workers(int exit_code) {
    if (any_rank_stuck_) return false;
    const instruction last{
        instruction::kind::finish, ++steps_, {}, static_cast<std::uint8_t>(exit_code)};
    for (rank each = 0; each < members.size(); ++each) post(instructions_, each, last);
    return instructions_.flush(detail::after(args_.timeout()));
  }

  std::vector<member> members;
  port_plan ports;
  run_description runs;

 private:
  static constexpr std::string_view stuck_problem =
      "it stopped answering; its host or its driver may be stuck";

  struct step {
    struct part {
      std::vector<std::size_t> indices;  ///< Into `flows`.
      std::size_t active_partners = 0;
      deadline due;
      bool is_ready = false;
    };

    std::span<const flow> flows;
    std::vector<run_result> results;  ///< From the clients.
    std::vector<run_result> server_results;
    std::map<rank, part> active;
  };

  /// Takes one reply from each rank that is not stuck, until none has come for `silence`.
  void gather(reply::kind wanted, std::chrono::seconds silence, const auto& take) {
    std::set<rank> awaited;
    for (rank each = 0; each < members.size(); ++each) {
      if (members[each].problem.empty()) awaited.insert(each);
    }
    for (deadline due = detail::after(silence); !awaited.empty() && !detail::expired(due);) {
      instructions_.flush({});
      const auto message =
          replies_.take(MPI_ANY_SOURCE, detail::after(std::chrono::milliseconds(200)));
      if (!message) continue;
      auto answer = detail::wire::decode<reply>(message->bytes);
      const auto from = static_cast<rank>(message->peer);
      if (answer.what != wanted || awaited.erase(from) == 0) continue;
      take(from, std::move(answer));
      due = detail::after(silence);
    }
    for (const rank each : awaited) mark_stuck(each);
  }

  void await_replies(step& now) {
    // Start without a rank that cannot connect, once its own timeout must have expired.
    const deadline start_anyway = detail::after(args_.timeout() * 3 / 2);
    bool started = false;
    while (!now.active.empty()) {
      const auto is_ready = [](const auto& entry) { return entry.second.is_ready; };
      if (!started &&
          (std::ranges::all_of(now.active, is_ready) || detail::expired(start_anyway))) {
        started = true;
        for (const auto& [end, part] : now.active)
          post(instructions_, end, instruction{instruction::kind::go, steps_});
      }
      instructions_.flush({});
      if (const auto message =
              replies_.take(MPI_ANY_SOURCE, detail::after(std::chrono::milliseconds(200)))) {
        handle_reply(now, static_cast<rank>(message->peer),
                     detail::wire::decode<reply>(message->bytes));
        continue;
      }
      std::erase_if(now.active, [&](const auto& entry) {
        const bool is_overdue = detail::expired(entry.second.due);
        if (is_overdue) mark_stuck(entry.first);
        return is_overdue;
      });
    }
  }

  void handle_reply(step& now, rank from, reply answer) {
    const auto found = now.active.find(from);
    // A late reply from a stuck rank.
    if (answer.step != steps_ || found == now.active.end()) return;
    found->second.is_ready = true;
    if (answer.what != reply::kind::done) return;

    if (answer.self) members[from].identity.memory = answer.self->identity.memory;
    keep_highest(members[from].over_limits, answer.over_limits);
    if (answer.runs && runs.size_bytes == 0) runs = *answer.runs;
    for (const std::string& notice : answer.notices) {
      if (notices_.size() < max_notices && notices_.insert(notice).second)
        say(program_name, notice);
    }
    for (std::size_t i = 0; const std::size_t index : found->second.indices) {
      const flow pair = now.flows[index];
      run_result& own = answer.results.at(i++);
      (pair.from == from ? now.results : now.server_results)[index] = std::move(own);
      // Once all its partners have finished, a rank has only its reply left to send.
      const auto partner = now.active.find(pair.from == from ? pair.to : pair.from);
      if (partner != now.active.end() && --partner->second.active_partners == 0)
        partner->second.due = detail::after(args_.timeout() + std::chrono::seconds(3));
    }
    now.active.erase(found);
  }

  void mark_stuck(rank stuck) {
    any_rank_stuck_ = true;
    members[stuck].problem = stuck_problem;
  }

  const arguments& args_;
  detail::mpi_mailbox instructions_;
  detail::mpi_mailbox replies_;
  std::uint32_t steps_ = 0;
  bool any_rank_stuck_ = false;
  std::set<std::string> notices_;
};

}  // namespace verbench::tools::mpi::fabric
