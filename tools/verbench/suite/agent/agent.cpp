#include "suite/agent/agent.hpp"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>
#include <map>
#include <ranges>
#include <set>

#include <verbench/control/messages.hpp>
#include <verbench/verbs/sysfs.hpp>

#include "suite/agent/protocol.hpp"

namespace verbench::tools::suite {
namespace {

/// The name of an abstract Unix socket, which leaves no file and is released by any kind of exit.
constexpr std::string_view change_lock_name = "verbench-suite-changes";

/// Equal for two agents that would take the same lock.
std::string lock_scope() {
  std::error_code absent;
  return detail::read_sysfs("/proc/sys/kernel/random", "boot_id").value_or("") +
         std::filesystem::read_symlink("/proc/self/ns/net", absent).string();
}

class agent {
 public:
  explicit agent(const options& wanted) : wanted_(wanted) {}

  /// Ends only by an exception.
  void serve() {
    stream_.write(agent_greeting);
    for (bool is_pinged = false;;) {
      const agent_message request =
          next_request(is_pinged ? detail::after(agent_silence_limit) : deadline::max());
      if (request.at("do") == "ping") {
        is_pinged = true;
        continue;
      }
      agent_message reply;
      try {
        reply["value"] = answer(request);
      } catch (const error& problem) {
        reply["error"] = problem.what();
      }
      stream_.send(reply);
    }
  }

  void finish() {
    // The suite may be waiting for an answer. A shell in between may share a socket, but not a
    // pipe.
    ::shutdown(STDOUT_FILENO, SHUT_RDWR);
    ::close(STDOUT_FILENO);
    for (auto& [id, process] : std::views::reverse(running_)) {
      if (begun_teardowns_.contains(id)) {
        process.wait(deadline::max());
      } else {
        process.end();
      }
    }
    running_.clear();
    for (const auto& [id, what] : std::views::reverse(deferred_)) run_process(what);
  }

 private:
  agent_message next_request(deadline until) {
    for (bool has_input = false; !has_input;) {
      has_input = stream_.has_input(detail::after(std::chrono::milliseconds(200)));
      detail::throw_if_stopped(wanted_.stop);
      if (!has_input && detail::expired(until)) throw_failure("the suite is silent");
      for (const auto& [id, process] : running_) process.trim_output();
    }
    return stream_.receive(detail::after(agent_reply_timeout), wanted_.stop);
  }

  agent_message answer(const agent_message& request) {
    const std::string action = request.at("do");
    if (action == "answer") return {};
    if (action == "ports") return ports();
    if (action == "lock_scope") return lock_scope();
    if (action == "lock") return try_lock();
    if (action == "check") {
      return unmet_condition(request.at("conditions"), request.at("device"), request.at("port"));
    }
    const int id = request.at("id");
    if (action == "start") {
      running_.emplace(id, request.at("what").get<invocation>());
    } else if (action == "defer") {
      deferred_.emplace(id, request.at("what").get<invocation>());
    } else if (action == "start_deferred") {
      running_.emplace(id, deferred_.at(id));
      deferred_.erase(id);
      begun_teardowns_.insert(id);
    } else if (action == "wait") {
      return wait(id, std::chrono::milliseconds(request.at("ms").get<int>()));
    } else if (action == "has_printed") {
      return running_.at(id).has_printed(request.at("text").get<std::string>());
    } else if (action == "output") {
      return running_.at(id).output();
    } else if (action == "end") {
      running_.at(id).end();
      running_.erase(id);
    } else {
      throw_usage("the agent does not know the request " + action);
    }
    return {};
  }

  agent_message wait(int id, std::chrono::milliseconds longest) {
    const std::optional<process_result> found =
        running_.at(id).wait(detail::after(longest), wanted_.stop);
    if (!found) return {};
    running_.erase(id);
    return *found;
  }

  /// In the control protocol's encoding, which already covers `host`.
  [[nodiscard]] agent_message ports() const {
    detail::wire::bytes encoded;
    detail::wire::put(encoded, ports_here(wanted_.device, detail::narrow(wanted_.device_port)));
    return std::string(reinterpret_cast<const char*>(encoded.data()), encoded.size());
  }

  bool try_lock() {
    detail::descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!socket) detail::fail_to("make a socket");
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    std::ranges::copy(change_lock_name, &address.sun_path[1]);
    const auto length =
        static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + change_lock_name.size());
    if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) {
      if (errno != EADDRINUSE) detail::fail_to("lock the host for changes");
      return false;
    }
    change_lock_ = std::move(socket);
    return true;
  }

  const options& wanted_;
  message_stream stream_{STDIN_FILENO, STDOUT_FILENO};
  detail::descriptor change_lock_;
  // The suite numbers its commands in rising order.
  std::map<int, running_process> running_;
  std::map<int, invocation> deferred_;
  std::set<int> begun_teardowns_;
};

}  // namespace

void run_agent(const options& wanted) {
  ::prctl(PR_SET_NAME, "verbench-agent");
  agent self(wanted);
  try {
    self.serve();
  } catch (const error&) {
    self.finish();  // The suite has ended, or is lost.
  } catch (...) {
    self.finish();
    throw;
  }
}

}  // namespace verbench::tools::suite
