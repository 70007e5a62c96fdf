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

/// The place of the one client that is being served. Its runs have a thread of their own, so that
/// the others can be told. Whatever a run takes is given back when it ends, however it ends.
class seat {
 public:
  /// `allowed` must outlive it.
  explicit seat(const terms& allowed);

  /// Why nobody else can be served now. A run that is just ending gets a moment to do so.
  [[nodiscard]] std::optional<error> objection() const;

  /// Only when there is no objection.
  void give_to(detail::pending_client client);

 private:
  void attend(detail::pending_client client);
  void serve_run(detail::pending_client client, deadline last_moment);

  const terms& allowed_;
  std::vector<compiled_variant> variants_;
  std::string activity_;
  deadline taken_at_;
  std::atomic<bool> last_row_done_ = false;
  std::future<void> service_;  ///< Last, since its end waits for the thread.
};

}  // namespace verbench::tools::serving
