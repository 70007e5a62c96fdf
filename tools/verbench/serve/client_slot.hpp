#pragma once

#include <atomic>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include <verbench/control/accept.hpp>
#include <verbench/kernel/compiled_variant.hpp>

#include "serve/arguments.hpp"

namespace verbench::tools::serving {

/// Serves one client at a time on a thread of its own, so that the main thread can tell other
/// clients that the server is busy.
class client_slot {
 public:
  /// `args` must outlive this object.
  explicit client_slot(const arguments& args);

  /// Empty if the slot is free. Waits briefly for a run that is about to end.
  [[nodiscard]] std::optional<error> busy_reason() const;

  /// Call this only if there is no `busy_reason`.
  void start(detail::pending_client client);

 private:
  void serve_client(detail::pending_client client);
  void serve_one(detail::pending_client client, deadline end_time);

  const arguments& args_;
  std::vector<compiled_variant> variants_;
  std::string activity_;
  deadline started_at_;
  std::atomic<bool> last_row_done_ = false;
  std::future<void> thread_;  ///< Last, because its destructor waits for the thread.
};

}  // namespace verbench::tools::serving
