#pragma once
// A series of runs over one control connection, so that each side knows at once if the other dies.
//
// Each run's bytes travel in frames, and each side sends a `run_ends` frame after them. The run
// sees a connection that opens and closes, and bytes that it leaves unread never reach the next
// run.

#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>

#include <verbench/error.hpp>

#include "remote/requests.hpp"

namespace verbench::tools {

class multiplexed_connection {
 public:
  /// Throws unless the peer opens a series too.
  multiplexed_connection(control_link link, role side, const options& opts);
  multiplexed_connection(const multiplexed_connection&) = delete;
  multiplexed_connection& operator=(const multiplexed_connection&) = delete;
  ~multiplexed_connection() = default;

  /// Returns the connection for one run. Destroy it before calling `end_run`.
  std::unique_ptr<detail::channel> begin_run();

  /// Waits until the peer has left the run too, and throws if the series is over. `problem` is the
  /// run's error on this side, or null.
  void end_run(const error* problem);

  /// Tells the peer that this side is done, or why it gives up.
  void close(const error* problem);

  /// Calls `serve_one` for each run until the client is done, and returns the number of runs. The
  /// client decides whether a failed run matters. `before_run` can end the series by throwing.
  std::size_t serve(const std::function<void(std::unique_ptr<detail::channel>)>& serve_one,
                    const std::function<void()>& before_run);

 private:
  class run_channel;

  /// Returns false if the client is done.
  bool await_run();
  template <class Message>
  void send(const Message& message, deadline until);
  /// Returns false if no frame came by `until`.
  bool receive_frame(deadline until);
  bool read_more(deadline until);
  void handle(const detail::frame& next);
  void await(std::chrono::seconds limit, const std::function<bool()>& condition);

  control_link link_;
  std::string_view peer_;
  std::stop_token stop_;
  std::chrono::seconds timeout_;
  std::deque<std::byte> arrived_;  ///< Unread bytes of the current run.
  bool writable_ = true;
  bool peer_opened_ = false;
  bool peer_left_run_ = false;
  bool peer_done_ = false;
  std::optional<error> failure_;  ///< Why no more frames will come.
};

}  // namespace verbench::tools
