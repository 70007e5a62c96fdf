#pragma once
// Makes one ordinary run on each rail, each on its own thread, and keeps their rows in step.

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <verbench/kernel/compiled_variant.hpp>

#include "rails/pairing.hpp"
#include "rails/sum.hpp"

namespace verbench::tools {

/// Makes one side's run on the rail with this index. `opts` are ready for a client.
using rail_runner = std::function<void(std::size_t index, const options& opts, result& run)>;

/// The callbacks of `opts` get `sum`, one call at a time, while `nics` holds still. If one run
/// fails, the others are stopped, and the error names that NIC. With one rail, this is an ordinary
/// run, and `nics` stays empty.
void run_on_rails(std::span<const rail> rails, const options& opts, const rail_runner& run_one,
                  result& sum, std::vector<nic_run>& nics);

/// What a benchmark's own server needs for the other side of such a run.
struct rail_server {
  variant_list variants;
  variant_id variant;
  const options& own;
  std::function<void()> check;  ///< Throws if this server cannot run on several NICs.
  result& sum;
  std::vector<nic_run>& nics;
};

/// Lets a server that listens with `peer` take a client that pairs NICs by rail.
void accept_rail_clients(peer_options& peer, const rail_server& server);

/// `problem`, beginning with the name of its NIC.
error error_of_nic(const host& nic, const error& problem);

/// Such as "mlx5_0: TEXT". Texts that are the same share a line, which names no NIC if it is about
/// all of them.
class lines_by_nic {
 public:
  void add(const std::string& nic, const std::string& text);
  /// Returns the lines, and forgets them.
  std::vector<std::string> take(std::size_t nic_count);

 private:
  struct line {
    std::string text;
    std::vector<std::string> nics;
  };
  std::vector<line> lines_;
};

}  // namespace verbench::tools
