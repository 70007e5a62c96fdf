#pragma once
// What a suite and its agent send each other.
//
// The agent writes `agent_greeting`. Each later message is a 4-byte big-endian length and a
// MessagePack map, whose strings may hold any bytes. The agent answers every request except "ping",
// with {"error": ...} if the request failed.

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <verbench/os/wait.hpp>

#include "suite/plan.hpp"
#include "suite/process.hpp"

namespace verbench::tools::suite {

using agent_message = nlohmann::json;

/// The number changes whenever a request changes.
inline constexpr std::string_view agent_greeting = "verbench suite agent, protocol 1\n";

/// How long either end waits for a message that is due.
inline constexpr std::chrono::seconds agent_reply_timeout{30};
inline constexpr std::chrono::seconds agent_ping_interval{5};
/// An agent that has had a ping takes this much silence as the loss of the suite's host.
inline constexpr std::chrono::seconds agent_silence_limit{120};

void to_json(agent_message& out, const invocation& what);
void from_json(const agent_message& in, invocation& what);
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(process_result, status, reason, output, json)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(host_conditions, missing_programs, missing_paths, networks,
                                   without_ip_address, with_port_down)

/// Every function throws if the other end has closed, or at its deadline.
class message_stream {
 public:
  /// Makes both descriptors non-blocking, and does not own them.
  message_stream(int in, int out);

  void write(std::string_view bytes) const;
  void send(const agent_message& message) const;

  /// Drops everything up to the end of `text`, such as what a login script prints.
  void skip_past(std::string_view text, deadline until, const std::stop_token& stop);
  /// Also true if the other end has closed. It never throws for that.
  [[nodiscard]] bool has_input(deadline until) const;
  agent_message receive(deadline until, const std::stop_token& stop = {});

 private:
  void read_more(deadline until, const std::stop_token& stop);

  int in_;
  int out_;
  std::string unread_;
};

}  // namespace verbench::tools::suite
