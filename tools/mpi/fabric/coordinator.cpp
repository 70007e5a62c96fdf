// Rank 0's side of the dispatch.

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "common/output.hpp"
#include "mpi/command.hpp"
#include "mpi/fabric/coordination.hpp"

namespace verbench::tools::mpi::fabric {

namespace {

/// A run fails if either end does, and the two may know different things of why.
void add_servers_part(reading& run, const reading& server) {
  if (server.problem.empty()) return;
  if (!run.values.empty()) run = {{}, "the server failed", server.exit_code};
  run.server_problem = server.problem;
}

}  // namespace

struct coordinator::step {
  struct part {
    std::vector<std::size_t> places;  ///< In `flows`.
    std::size_t partners_at_work = 0;
    deadline due;
    bool is_ready = false;
  };

  std::span<const flow> flows;
  std::vector<reading> readings;  ///< The clients'.
  std::vector<reading> servers_readings;
  std::map<rank, part> at_work;
};

coordinator::coordinator(const order& given, rank ranks, std::mutex& turn)
    : members(ranks),
      given_(given),
      orders_(MPI_COMM_WORLD, orders_tag, &turn),
      replies_(MPI_COMM_WORLD, replies_tag, &turn) {
  for (rank heard = 0; heard < ranks; ++heard) {
    const auto letter = replies_.take(MPI_ANY_SOURCE, detail::after(given.timeout()));
    if (!letter) break;
    members.at(static_cast<rank>(letter->peer)) =
        detail::wire::decode<reply>(letter->bytes).self.value_or(member{});
  }
  for (rank each = 0; each < ranks; ++each) {
    if (members[each].identity.name.empty()) give_up_on(each);
  }
}

std::vector<reading> coordinator::measure(std::span<const flow> flows) {
  const reading unheard{
      {}, "a rank stopped answering", static_cast<std::uint8_t>(failure::run_failed)};
  step now{flows, std::vector(flows.size(), unheard), std::vector<reading>(flows.size()), {}};
  std::vector<instruction> instructions(members.size(), {instruction::kind::connect, ++steps_});
  for (std::size_t place = 0; place < flows.size(); ++place) {
    const auto [from, to] = flows[place];
    if (!members[from].problem.empty() || !members[to].problem.empty()) continue;
    for (const rank end : {from, to}) {
      instructions[end].flows.push_back(flows[place]);
      step::part& own = now.at_work[end];
      own.places.push_back(place);
      ++own.partners_at_work;
      own.due = detail::after(step_limit(given_));
    }
  }
  // Those with nothing to do hear of the step too, and so know that this rank lives.
  for (rank each = 0; each < members.size(); ++each) post(orders_, each, instructions[each]);
  await_replies(now);
  for (std::size_t place = 0; place < flows.size(); ++place)
    add_servers_part(now.readings[place], now.servers_readings[place]);
  return std::move(now.readings);
}

void coordinator::await_replies(step& now) {
  // One that cannot connect must not hold the others up for longer than it takes to fail.
  const deadline start_anyway = detail::after(given_.timeout() * 3 / 2);
  bool started = false;
  while (!now.at_work.empty()) {
    const auto is_ready = [](const auto& entry) { return entry.second.is_ready; };
    if (!started && (std::ranges::all_of(now.at_work, is_ready) || detail::expired(start_anyway))) {
      started = true;
      for (const auto& [end, part] : now.at_work)
        post(orders_, end, instruction{instruction::kind::go, steps_});
    }
    orders_.flush({});
    if (const auto letter =
            replies_.take(MPI_ANY_SOURCE, detail::after(std::chrono::milliseconds(200)))) {
      take_reply(now, static_cast<rank>(letter->peer), detail::wire::decode<reply>(letter->bytes));
      continue;
    }
    std::erase_if(now.at_work, [&](const auto& entry) {
      const bool is_overdue = detail::expired(entry.second.due);
      if (is_overdue) give_up_on(entry.first);
      return is_overdue;
    });
  }
}

void coordinator::take_reply(step& now, rank from, reply said) {
  const auto found = now.at_work.find(from);
  if (said.step != steps_ || found == now.at_work.end()) return;  // From one that was given up on.
  found->second.is_ready = true;
  if (said.what != reply::kind::done) return;

  if (said.runs && runs.size_bytes == 0) runs = *said.runs;
  for (const std::string& notice : said.notices) {
    if (notices_.size() < most_notices && notices_.insert(notice).second) say(program_name, notice);
  }
  for (std::size_t i = 0; const std::size_t place : found->second.places) {
    const flow pair = now.flows[place];
    reading& own = said.readings.at(i++);
    (pair.from == from ? now.readings : now.servers_readings)[place] = std::move(own);
    // A rank whose partners have all finished has nothing left to do but answer.
    const auto partner = now.at_work.find(pair.from == from ? pair.to : pair.from);
    if (partner != now.at_work.end() && --partner->second.partners_at_work == 0)
      partner->second.due = detail::after(given_.timeout() + std::chrono::seconds(3));
  }
  now.at_work.erase(found);
}

void coordinator::give_up_on(rank silent) {
  anyone_is_stuck_ = true;
  members[silent].problem = "it stopped answering; its host or its driver may be stuck";
}

bool coordinator::dismiss(int exit_code) {
  if (anyone_is_stuck_) return false;
  const instruction last{
      instruction::kind::finish, ++steps_, {}, static_cast<std::uint8_t>(exit_code)};
  for (rank each = 0; each < members.size(); ++each) post(orders_, each, last);
  return orders_.flush(detail::after(given_.timeout()));
}

}  // namespace verbench::tools::mpi::fabric
