#pragma once
// Many runs over one control connection, so that each side knows at once when the other is gone.
//
// Each run's bytes travel in frames of their own, and end with a mark from either side. To the run
// that is a connection which opens and closes, and what it leaves unread cannot reach the next.

#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>

#include <verbench/error.hpp>

#include "bench/run_benchmark.hpp"

namespace verbench::tools::tuning {

class series {
 public:
  /// Throws unless the peer is tuning too.
  series(open_line line, role side, const options& given);
  series(const series&) = delete;
  series& operator=(const series&) = delete;
  ~series() = default;

  /// The connection for one run, which must be destroyed before `end_run`.
  std::unique_ptr<detail::channel> begin_run();

  /// Waits for the peer to leave the run too, which ended here with `problem` if that is not null.
  /// Throws if the series is over.
  void end_run(const error* problem);

  /// For the server: false if the client is done.
  bool await_run();

  /// Tells the peer that this side is done, or why it gives up.
  void close(const error* problem);

 private:
  class leg;

  template <class Message>
  void send(const Message& message, deadline until);
  /// Whether a frame came by `until`, and was taken in.
  bool listen(deadline until);
  bool read_more(deadline until);
  void take(const detail::frame& next);
  void await(std::chrono::seconds limit, const std::function<bool()>& holds);

  open_line line_;
  std::string_view peer_;
  std::stop_token stop_;
  std::chrono::seconds timeout_;
  std::deque<std::byte> arrived_;  ///< Of this run.
  bool writable_ = true;
  bool peer_joined_ = false;
  bool peer_left_run_ = false;
  bool peer_done_ = false;
  std::optional<error> ending_;  ///< Why nothing more will come.
};

}  // namespace verbench::tools::tuning
