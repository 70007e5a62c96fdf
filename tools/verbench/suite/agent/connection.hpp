#pragma once
// The suite's end of the connection to an agent.

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "common/child.hpp"
#include "suite/plan.hpp"
#include "suite/process.hpp"

namespace verbench::tools::suite {

class message_stream;

/// Thrown by every call once the agent has stopped answering.
class agent_lost : public error {
 public:
  using error::error;
};

/// How to start an agent on another host.
struct remote_shell {
  std::string command;  ///< For sh. It gets the host in place of {host}, or else after it.
  std::string host;
  std::vector<std::string> agent_flags;
};

class agent_connection {
 public:
  /// Starts an agent on this host if `shell` is empty. Throws if it does not answer.
  agent_connection(const std::optional<remote_shell>& shell, const std::stop_token& stop);
  agent_connection(const agent_connection&) = delete;
  agent_connection& operator=(const agent_connection&) = delete;
  ~agent_connection();

  [[nodiscard]] const std::string& host_name() const { return host_name_; }
  void throw_if_lost() const;
  /// Unlike `throw_if_lost`, this asks the agent.
  void check_alive();

  std::vector<port_facts> ports();
  std::string unmet(const host_conditions& rule, const std::string& device, std::uint32_t port);

  /// Two agents with the same scope share one lock.
  std::string lock_scope();
  /// Takes the lock that keeps other suites from changing the host, until the agent ends.
  bool try_lock();

  /// A process keeps its id until `wait` returns its result, or until `end`.
  int start(const invocation& what);
  /// The agent runs `what` when it loses the suite, unless `start_deferred` came first.
  int defer(const invocation& what);
  void start_deferred(int id);

  std::optional<process_result> wait(int id, std::chrono::milliseconds longest);
  /// At a stop request, ends the process and throws.
  process_result finish(int id, const std::stop_token& stop);
  std::string output(int id);
  bool has_printed(int id, const std::string& text);
  void end(int id);

 private:
  template <class Message>
  Message call(const Message& request);
  std::string last_complaint();

  std::string host_name_;
  detail::descriptor socket_;
  std::optional<child> process_;
  std::unique_ptr<message_stream> stream_;
  std::optional<agent_lost> lost_;
  int last_id_ = 0;
  std::mutex sending_;
  std::jthread pinger_;
};

}  // namespace verbench::tools::suite
