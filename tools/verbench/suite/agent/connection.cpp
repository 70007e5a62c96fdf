#include "suite/agent/connection.hpp"

#include <sys/socket.h>

#include <array>
#include <condition_variable>
#include <filesystem>

#include <fmt/format.h>

#include <verbench/control/messages.hpp>

#include "suite/agent/protocol.hpp"

namespace verbench::tools::suite {
namespace {

constexpr std::chrono::seconds greeting_timeout{60};
constexpr std::chrono::seconds agent_exit_timeout{5};

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string quoted_for_sh(const std::string& word) {
  return '\'' + replace_all(word, "'", R"('\'')") + '\'';
}

/// The far command is only the word `sh`. That means the same to ssh, which passes it through the
/// user's login shell, and to `docker exec`, which does not.
std::vector<std::string> command_of(const remote_shell& shell) {
  const bool places_host = shell.command.find("{host}") != std::string::npos;
  const std::string line = places_host ? shell.command : shell.command + " {host}";
  return {"sh", "-c", replace_all(line, "{host}", R"("$1")") + " sh", "sh", shell.host};
}

/// What the far sh reads. verbench at this program's own path is the likeliest to be this release.
std::string start_script(const remote_shell& shell) {
  std::string flags;
  for (const std::string& flag : shell.agent_flags) flags += ' ' + quoted_for_sh(flag);
  return fmt::format(
      "for v in {} verbench; do command -v \"$v\" >/dev/null && exec \"$v\" suite --agent{}; done; "
      "echo 'verbench is not installed there, or is not on PATH' >&2; exit 127\n",
      quoted_for_sh(std::filesystem::read_symlink("/proc/self/exe")), flags);
}

}  // namespace

agent_connection::agent_connection(const std::optional<remote_shell>& shell,
                                   const std::stop_token& stop)
    : host_name_(shell ? to_printable(shell->host) : "this host") {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    detail::fail_to("make a socket");
  socket_ = detail::descriptor(ends[0]);
  {
    const detail::descriptor far_end(ends[1]);
    child::arguments what{{"verbench", "suite", "--agent"}, "/proc/self/exe"};
    if (shell) what = {command_of(*shell)};
    what.kept_bytes = 4096;
    what.connection = far_end.get();
    process_.emplace(what);
  }
  stream_ = std::make_unique<message_stream>(socket_.get(), socket_.get());
  try {
    if (shell) stream_->write(start_script(*shell));
    stream_->skip_past(agent_greeting, detail::after(greeting_timeout), stop);
  } catch (const error& problem) {
    detail::throw_if_stopped(stop);
    const std::string complaint = last_complaint();
    throw_failure(fmt::format("cannot run commands on {}: {}", host_name_,
                              complaint.empty() ? problem.cause() : complaint),
                  shell ? "see that ssh logs in there with no prompt, or give --remote-shell, and "
                          "that both hosts have this release of verbench"
                        : "");
  }
  // A host that loses power closes no connection, so a far agent must be able to notice silence.
  if (!shell) return;
  stream_->send({{"do", "ping"}});
  pinger_ = detail::start_thread([this](const std::stop_token& ending) {
    std::condition_variable_any never;
    std::unique_lock lock(sending_);
    try {
      while (!never.wait_for(lock, ending, agent_ping_interval,
                             [&] { return ending.stop_requested(); }))
        stream_->send({{"do", "ping"}});
    } catch (const error&) {
      return;  // The next call reports the loss.
    }
  });
}

agent_connection::~agent_connection() {
  pinger_ = {};
  ::shutdown(socket_.get(), SHUT_WR);
  try {
    // An agent that has not ended may be running a teardown, so it must not be killed.
    if (lost_ || !process_->wait(detail::after(agent_exit_timeout), {})) process_->abandon();
  } catch (const error&) {
    process_->abandon();
  }
}

/// The last line of stderr, such as ssh's "Permission denied".
std::string agent_connection::last_complaint() {
  process_->wait(detail::after(std::chrono::seconds(1)), {});
  const std::string err = process_->err();
  return err.empty() ? "" : reason_in(err, {});
}

void agent_connection::throw_if_lost() const {
  if (lost_) throw agent_lost(*lost_);
}

template <class Message>
Message agent_connection::call(const Message& request) {
  throw_if_lost();
  Message reply;
  try {
    {
      const std::scoped_lock lock(sending_);
      stream_->send(request);
    }
    reply = stream_->receive(detail::after(agent_reply_timeout));
  } catch (const std::exception& problem) {
    lost_.emplace(failure::run_failed,
                  fmt::format("lost the connection that runs commands on {}: {}", host_name_,
                              detail::as_error(problem).cause()));
    // A late answer must not leave the agent waiting: this tells it to run its teardown.
    ::shutdown(socket_.get(), SHUT_RDWR);
    throw_if_lost();
  }
  if (reply.contains("error")) {
    throw_failure(fmt::format("on {}: {}", host_name_,
                              to_printable(reply.at("error").template get<std::string>())));
  }
  return reply.at("value");
}

void agent_connection::check_alive() { call<agent_message>({{"do", "answer"}}); }

std::vector<port_facts> agent_connection::ports() {
  const std::string encoded = call<agent_message>({{"do", "ports"}});
  auto found = detail::wire::decode<std::vector<port_facts>>(std::as_bytes(std::span(encoded)));
  if (found.empty()) detail::wire::malformed();
  return found;
}

std::string agent_connection::unmet(const host_conditions& rule, const std::string& device,
                                    std::uint32_t port) {
  return call<agent_message>(
      {{"do", "check"}, {"conditions", rule}, {"device", device}, {"port", port}});
}

std::string agent_connection::lock_scope() { return call<agent_message>({{"do", "lock_scope"}}); }

bool agent_connection::try_lock() { return call<agent_message>({{"do", "lock"}}); }

int agent_connection::start(const invocation& what) {
  call<agent_message>({{"do", "start"}, {"id", ++last_id_}, {"what", what}});
  return last_id_;
}

int agent_connection::defer(const invocation& what) {
  call<agent_message>({{"do", "defer"}, {"id", ++last_id_}, {"what", what}});
  return last_id_;
}

void agent_connection::start_deferred(int id) {
  call<agent_message>({{"do", "start_deferred"}, {"id", id}});
}

std::optional<process_result> agent_connection::wait(int id, std::chrono::milliseconds longest) {
  const auto reply = call<agent_message>({{"do", "wait"}, {"id", id}, {"ms", longest.count()}});
  if (reply.is_null()) return std::nullopt;
  auto found = reply.get<process_result>();
  found.reason = to_printable(found.reason);
  return found;
}

process_result agent_connection::finish(int id, const std::stop_token& stop) {
  std::optional<process_result> found;
  while (!found && !stop.stop_requested()) found = wait(id, std::chrono::milliseconds(300));
  if (!found) end(id);
  detail::throw_if_stopped(stop);
  return std::move(found).value();
}

std::string agent_connection::output(int id) {
  return call<agent_message>({{"do", "output"}, {"id", id}});
}

bool agent_connection::has_printed(int id, const std::string& text) {
  return call<agent_message>({{"do", "has_printed"}, {"id", id}, {"text", text}});
}

void agent_connection::end(int id) { call<agent_message>({{"do", "end"}, {"id", id}}); }

}  // namespace verbench::tools::suite
