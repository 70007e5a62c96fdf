#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <verbench/error.hpp>
#include <verbench/os/wait.hpp>

namespace verbench::detail {

inline void check_mpi(int code, std::string_view call) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw_failure(fmt::format("{} failed: {}", call, to_printable(text.data())));
}

/// Messages of one tag, with deadlines. No call blocks in MPI, where it would spin and never end.
class mpi_mailbox {
 public:
  struct letter {
    int peer = 0;
    std::vector<std::byte> bytes;
  };

  /// `turn`, if given, is held for each call of MPI.
  mpi_mailbox(MPI_Comm ranks, int tag, std::mutex* turn) : ranks_(ranks), tag_(tag), turn_(turn) {}
  mpi_mailbox(const mpi_mailbox&) = delete;
  mpi_mailbox& operator=(const mpi_mailbox&) = delete;

  ~mpi_mailbox() {
    const auto lock = take_turn();
    if (arriving_) leaving_.push_back(std::move(arriving_));
    for (std::unique_ptr<transfer>& unfinished : leaving_) {
      MPI_Request_free(&unfinished->request);
      // The peer is stuck, and MPI may yet use these bytes at any time.
      [[maybe_unused]] const transfer* const given_up = unfinished.release();
    }
  }

  /// For a user whose threads take turns in it.
  void require_threads() {
    const auto lock = take_turn();
    int level = MPI_THREAD_SINGLE;
    check_mpi(MPI_Query_thread(&level), "MPI_Query_thread");
    if (level < MPI_THREAD_SERIALIZED) {
      throw_unsupported("a second thread sends heartbeats, and this MPI was started for one",
                        "call MPI_Init_thread with MPI_THREAD_SERIALIZED");
    }
  }

  /// It leaves during later calls, if not at once.
  void post(int peer, std::span<const std::byte> bytes) {
    auto next = std::make_unique<transfer>();
    next->content = {peer, {bytes.begin(), bytes.end()}};
    const auto lock = take_turn();
    check_mpi(MPI_Isend(next->content.bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer,
                        tag_, ranks_, &next->request),
              "MPI_Isend");
    leaving_.push_back(std::move(next));
  }

  /// `peer` may be MPI_ANY_SOURCE.
  std::optional<letter> take(int peer, deadline until) {
    if (!await(until, [&] { return has_arrived(peer); })) return std::nullopt;
    return std::move(std::exchange(arriving_, nullptr)->content);
  }

  /// Whether all that was posted has left by then.
  bool flush(deadline until) {
    return await(until, [&] { return leaving_.empty(); });
  }

 private:
  struct transfer {
    letter content;
    MPI_Request request = MPI_REQUEST_NULL;

    bool is_done() {
      int done = 0;
      check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      return done != 0;
    }
  };

  std::unique_lock<std::mutex> take_turn() {
    return turn_ != nullptr ? std::unique_lock(*turn_) : std::unique_lock<std::mutex>();
  }

  /// Sleeps between looks, ever longer, so that a rank which only waits leaves its core to others.
  bool await(deadline until, const auto& holds) {
    using std::chrono::microseconds;
    for (microseconds pause{20};; pause = std::min(pause * 5 / 4, microseconds(2000))) {
      {
        const auto lock = take_turn();
        std::erase_if(leaving_, [](const auto& each) { return each->is_done(); });
        if (holds()) return true;
      }
      if (expired(until)) return false;
      std::this_thread::sleep_for(pause);
    }
  }

  bool has_arrived(int peer) {
    // A probe may make progress only after it has looked, so one that finds nothing is repeated.
    for (int looks = 0; looks < 2 && !arriving_; ++looks) {
      int found = 0;
      MPI_Message message{};
      MPI_Status status{};
      check_mpi(MPI_Improbe(peer, tag_, ranks_, &found, &message, &status), "MPI_Improbe");
      if (found == 0) continue;
      int count = 0;
      MPI_Get_count(&status, MPI_BYTE, &count);
      arriving_ = std::make_unique<transfer>();
      arriving_->content = {status.MPI_SOURCE,
                            std::vector<std::byte>(static_cast<std::size_t>(count))};
      check_mpi(MPI_Imrecv(arriving_->content.bytes.data(), count, MPI_BYTE, &message,
                           &arriving_->request),
                "MPI_Imrecv");
    }
    return arriving_ && arriving_->is_done();
  }

  MPI_Comm ranks_;
  int tag_;
  std::mutex* turn_;
  std::list<std::unique_ptr<transfer>> leaving_;
  std::unique_ptr<transfer> arriving_;
};

}  // namespace verbench::detail
