#include "mpi/fabric/confirmation.hpp"

#include <algorithm>
#include <utility>

namespace verbench::tools::mpi::fabric {
namespace {

/// With independent noise, a healthy pair loses all 7 comparisons of a series less than once in
/// 3,000.
constexpr std::size_t runs_to_confirm = 7;
constexpr std::size_t max_series = 3;
/// After this many confirmed outliers, the rest are reported without confirmation runs.
constexpr std::size_t max_confirmations = 20;
/// A switch that is blamed again after this many failed confirmations is reported.
constexpr std::size_t max_doubts = 5;

bool is_a_switch(outlier::kind type) {
  return type == outlier::kind::rail || type == outlier::kind::leaf || type == outlier::kind::spine;
}

}  // namespace

bool confirmation::thin_out_links(std::span<const outlier> blamed) {
  std::vector<std::size_t> runs;
  for (const outlier& each : blamed) {
    if ((each.type == outlier::kind::link || each.type == outlier::kind::direction) &&
        !found_.fails(each))
      runs.insert(runs.end(), each.records.begin(), each.records.end());
  }
  if (runs.size() <= max_confirmations) return false;
  recorded_.judge_again(std::move(runs));
  return true;
}

bool confirmation::clear_unconfirmed(const std::vector<outlier>& suspects) {
  bool cleared = false;
  for (const outlier& suspect : suspects) {
    const bool is_switch = is_a_switch(suspect.type);
    const identity named(suspect.type, suspect.subject,
                         is_switch ? std::vector<rank>{} : suspect.ranks);
    if (confirmed_.size() == max_confirmations) break;
    if (found_.fails(suspect) || confirmed_.contains(named)) continue;
    const std::optional<std::size_t> good_run = find_good_run(suspect);
    if (!good_run || (is_switch && ++doubts_[named] > max_doubts)) {
      confirmed_.insert(named);
      continue;
    }
    // A switch has too many runs to clear them one by one.
    if (const flow_record& one = records_[*good_run];
        is_switch && !recorded_.is_suspicious(one, one.again)) {
      std::vector<std::size_t> still_bad = suspect.records;
      std::erase_if(still_bad, [&](std::size_t index) { return !records_[index].is_bad; });
      recorded_.judge_again(std::move(still_bad));
    }
    records_[*good_run].is_bad = false;
    cleared = true;
  }
  return cleared;
}

/// The suspect's run that turns out not to be slow, if any. If it only matched a reference that
/// was disturbed, that proves little, so the comparison starts again.
std::optional<std::size_t> confirmation::find_good_run(const outlier& suspect) {
  std::optional<std::size_t> run;
  for (std::size_t series = 0; series < max_series; ++series) {
    run = compare_with_reference(suspect);
    if (!run || !recorded_.is_suspicious(records_[*run], records_[*run].again)) break;
  }
  return run;
}

/// Runs the suspect and the reference pair alternately. If the suspect's best figure is within
/// the tolerance of the reference's worst, returns the index of that run. A slow period of the
/// whole cluster therefore blames nobody.
std::optional<std::size_t> confirmation::compare_with_reference(const outlier& suspect) {
  const std::vector<std::size_t> indices = found_.nearest_runs(suspect);
  const auto good = found_.reference.find(records_[indices.front()].apart);
  if (good == found_.reference.end()) return std::nullopt;

  std::optional<std::size_t> best_run;
  double best_of_suspect = 0;
  std::optional<double> worst_of_good;
  const std::size_t stride = std::max<std::size_t>(indices.size() / runs_to_confirm, 1);
  for (std::size_t attempt = 0; attempt < runs_to_confirm; ++attempt) {
    const std::size_t tried = indices[attempt * stride % indices.size()];
    const std::optional<double> own = recorded_.repeat(tried);
    const std::optional<double> theirs = recorded_.repeat(good->second);
    metric_.keep_best(records_[tried].again, own);
    if (own && (!best_run || metric_.better(*own, best_of_suspect))) {
      best_run = tried;
      best_of_suspect = *own;
    }
    if (theirs && (!worst_of_good || metric_.better(*worst_of_good, *theirs)))
      worst_of_good = theirs;
    if (best_run && worst_of_good && !metric_.is_too_slow(best_of_suspect, *worst_of_good))
      return best_run;
  }
  return std::nullopt;
}

}  // namespace verbench::tools::mpi::fabric
