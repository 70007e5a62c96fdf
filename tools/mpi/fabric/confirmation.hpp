#pragma once
// Runs what was blamed again, so that noise blames nobody.

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "mpi/fabric/recorder.hpp"

namespace verbench::tools::mpi::fabric {

class confirmation {
 public:
  confirmation(const metric& compared, recorder& recorded, findings& found)
      : metric_(compared), recorded_(recorded), found_(found) {}

  /// Among a million runs, noise spoils some twice. If no switch or NIC explains more runs than can
  /// be confirmed one by one, this repeats them all, and returns true.
  bool thin_out_links(std::span<const outlier> blamed);

  /// Clears a run of each suspect that turns out not to be slow. Returns whether there was any.
  bool clear_unconfirmed(const std::vector<outlier>& suspects);

 private:
  using identity = std::tuple<outlier::kind, std::string, std::vector<rank>>;

  std::optional<std::size_t> find_good_run(const outlier& suspect);
  std::optional<std::size_t> compare_with_reference(const outlier& suspect);

  const metric& metric_;
  recorder& recorded_;
  findings& found_;
  std::vector<flow_record>& records_ = found_.records;
  std::set<identity> confirmed_;
  std::map<identity, std::size_t> doubts_;
};

}  // namespace verbench::tools::mpi::fabric
