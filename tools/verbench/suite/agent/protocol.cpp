#include "suite/agent/protocol.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace verbench::tools::suite {
namespace {

constexpr std::size_t length_bytes = 4;
constexpr std::size_t max_message_bytes = std::size_t{1} << 30;

}  // namespace

void to_json(agent_message& out, const invocation& what) {
  out = {{"words", what.words},   {"timeout_s", what.timeout.count()},
         {"script", what.script}, {"is_own_program", what.is_own_program},
         {"input", what.input},   {"has_json_path", what.has_json_path}};
}

void from_json(const agent_message& in, invocation& what) {
  in.at("words").get_to(what.words);
  what.timeout = std::chrono::seconds(in.at("timeout_s").get<std::int32_t>());
  in.at("script").get_to(what.script);
  in.at("is_own_program").get_to(what.is_own_program);
  in.at("input").get_to(what.input);
  in.at("has_json_path").get_to(what.has_json_path);
}

message_stream::message_stream(int in, int out) : in_(in), out_(out) {
  detail::make_nonblocking(in);
  detail::make_nonblocking(out);
}

void message_stream::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    if (!detail::wait_for({out_}, POLLOUT, detail::after(agent_reply_timeout)))
      throw_failure("it stopped reading");
    const ssize_t written = ::write(out_, bytes.data(), bytes.size());
    if (written < 0 && errno != EAGAIN && errno != EINTR) throw_failure("the connection closed");
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
}

void message_stream::send(const agent_message& message) const {
  std::string bytes(length_bytes, '\0');
  agent_message::to_msgpack(message, bytes);
  const std::size_t length = bytes.size() - length_bytes;
  for (std::size_t i = 0; i < length_bytes; ++i)
    bytes[i] = static_cast<char>(length >> (8 * (length_bytes - 1 - i)));
  write(bytes);
}

void message_stream::skip_past(std::string_view text, deadline until, const std::stop_token& stop) {
  while (unread_.find(text) == std::string::npos) {
    detail::throw_if_stopped(stop);
    if (detail::expired(until)) throw_failure("it did not answer in time");
    unread_.erase(0, unread_.size() - std::min(unread_.size(), text.size()));
    read_more(until, stop);
  }
  unread_.erase(0, unread_.find(text) + text.size());
}

bool message_stream::has_input(deadline until) const {
  return !unread_.empty() || detail::wait_for({in_}, POLLIN, until);
}

agent_message message_stream::receive(deadline until, const std::stop_token& stop) {
  while (unread_.size() < length_bytes) read_more(until, stop);
  std::size_t length = 0;
  for (const char byte : std::string_view(unread_).substr(0, length_bytes))
    length = (length << 8) | static_cast<unsigned char>(byte);
  if (length > max_message_bytes)
    throw_failure(fmt::format("it sent a message of over {} bytes", max_message_bytes));
  while (unread_.size() < length_bytes + length) read_more(until, stop);
  agent_message message = agent_message::from_msgpack(unread_.substr(length_bytes, length));
  unread_.erase(0, length_bytes + length);
  return message;
}

void message_stream::read_more(deadline until, const std::stop_token& stop) {
  // Data that is there counts even after the deadline, since this process may have been suspended.
  while (!detail::wait_for({in_}, POLLIN, detail::after(std::chrono::milliseconds(200)))) {
    detail::throw_if_stopped(stop);
    if (detail::expired(until)) throw_failure("it did not answer in time");
  }
  std::array<char, 65536> buffer{};
  const ssize_t got = ::read(in_, buffer.data(), buffer.size());
  if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
    throw_failure("the connection closed");
  unread_.append(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
}

}  // namespace verbench::tools::suite
