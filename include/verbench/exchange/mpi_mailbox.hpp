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

/// Sends and receives MPI messages of one tag, with deadlines. It makes no blocking MPI call,
/// because those spin and have no timeout.
class mpi_mailbox {
 public:
  struct mpi_message {
    int peer = 0;
    std::vector<std::byte> bytes;
  };

  /// If `mpi_mutex` is not null, it is held during each MPI call.
  mpi_mailbox(MPI_Comm ranks, int tag, std::mutex* mpi_mutex)
      : ranks_(ranks), tag_(tag), mpi_mutex_(mpi_mutex) {}
  mpi_mailbox(const mpi_mailbox&) = delete;
  mpi_mailbox& operator=(const mpi_mailbox&) = delete;

  ~mpi_mailbox() {
    const auto lock = lock_mpi();
    if (arriving_) closing_.push_back(std::move(arriving_));
    for (std::unique_ptr<transfer>& unfinished : closing_) {
      MPI_Request_free(&unfinished->request);
      // Leaked on purpose: the peer is stuck, and MPI may still access these bytes.
      [[maybe_unused]] const transfer* const given_up = unfinished.release();
    }
  }

  /// Throws unless several threads may call MPI, one at a time.
  void require_threads() {
    const auto lock = lock_mpi();
    int level = MPI_THREAD_SINGLE;
    check_mpi(MPI_Query_thread(&level), "MPI_Query_thread");
    if (level < MPI_THREAD_SERIALIZED) {
      throw_unsupported("a second thread sends heartbeats, and this MPI was started for one",
                        "call MPI_Init_thread with MPI_THREAD_SERIALIZED");
    }
  }

  /// Starts a send. Later calls complete it.
  void post(int peer, std::span<const std::byte> bytes) {
    auto next = std::make_unique<transfer>();
    next->content = {peer, {bytes.begin(), bytes.end()}};
    const auto lock = lock_mpi();
    check_mpi(MPI_Isend(next->content.bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, peer,
                        tag_, ranks_, &next->request),
              "MPI_Isend");
    closing_.push_back(std::move(next));
  }

  /// `peer` may be MPI_ANY_SOURCE.
  std::optional<mpi_message> take(int peer, deadline until) {
    if (!await(until, [&] { return has_arrived(peer); })) return std::nullopt;
    return std::move(std::exchange(arriving_, nullptr)->content);
  }

  /// Returns whether every posted send has completed by `until`.
  bool flush(deadline until) {
    return await(until, [&] { return closing_.empty(); });
  }

 private:
  struct transfer {
    mpi_message content;
    MPI_Request request = MPI_REQUEST_NULL;

    bool is_done() {
      int done = 0;
      check_mpi(MPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
      return done != 0;
    }
  };

  std::unique_lock<std::mutex> lock_mpi() {
    return mpi_mutex_ != nullptr ? std::unique_lock(*mpi_mutex_) : std::unique_lock<std::mutex>();
  }

  /// Sleeps longer and longer between polls, so that a waiting rank leaves its core free.
  bool await(deadline until, const auto& condition) {
    using std::chrono::microseconds;
    for (microseconds pause{20};; pause = std::min(pause * 5 / 4, microseconds(2000))) {
      {
        const auto lock = lock_mpi();
        std::erase_if(closing_, [](const auto& each) { return each->is_done(); });
        if (condition()) return true;
      }
      if (expired(until)) return false;
      std::this_thread::sleep_for(pause);
    }
  }

  bool has_arrived(int peer) {
    // MPI_Improbe may make progress only after it has looked, so try a second time.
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
  std::mutex* mpi_mutex_;
  std::list<std::unique_ptr<transfer>> closing_;
  std::unique_ptr<transfer> arriving_;
};

}  // namespace verbench::detail
