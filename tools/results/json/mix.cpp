#include "results/json/mix.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "results/model/mix.hpp"

namespace verbench::tools::results {
namespace {

/// The SLO is left out, since it adds to a sweep without changing its steps.
std::string workload_in(const json_node& options, bool is_sweep) {
  if (!options) return {};
  std::string text = options["mix"].text();
  if (is_sweep) {
    text += ", load sweep";
  } else if (options["load"]) {
    text += fmt::format(", load {}/s", options["load"].number());
  }
  const std::string arrivals = options["arrivals"].text_or_empty();
  if (!arrivals.empty() && arrivals != "poisson") text += fmt::format(", {} arrivals", arrivals);
  if (options["probe"]) text += ", probe " + options["probe"].text();
  return text;
}

std::optional<offered_load> read_load(const json_node& load, bool is_sweep) {
  if (!load) return std::nullopt;
  offered_load found{.per_s = load["offered_per_s"].number(),
                     .unsent = load["unsent"].integer(),
                     .overloaded = load["overloaded"].boolean(),
                     .slo_us = load["slo_us"].optional_number(),
                     .refines_slo = load["refines_slo"] && load["refines_slo"].boolean()};
  if (load["meets_slo"]) found.meets_slo = load["meets_slo"].boolean();
  const json_node share = load["share_of_highest"];
  if (is_sweep) {
    found.share = share.number();
  } else if (share) {
    share.throw_expected("null, since the options have no sweep");
  }
  return found;
}

std::string requests_in(const json_node& stream) {
  return fmt::format("{}:{}", stream["verb"].text(), stream["size_bytes"].integer());
}

class mix_reader {
 public:
  mix_reader(saved_test& into, double other_load)
      : test_(&into), mix_(into.mix.get()), other_load_(other_load) {}

  void read_row(const json_node& row) {
    if (const std::uint64_t round = row["round"].integer(); round != round_in_file_) {
      if (round_in_file_) finish_round();
      round_in_file_ = round;
    }
    mix_row whole{read_measurement(row, other_load_)};
    whole.requests = all_requests;
    whole.load = read_load(row["load"], mix_->is_sweep);
    whole.round = round_.number;
    if (mix_->is_sweep && !whole.load && round_.main)
      row["load"].throw_expected("a load, since a round of a sweep has one closed loop");
    note_slo(whole);
    if (!whole.share()) {
      round_.main = test_->measurements.size();
      test_->measurements.push_back(static_cast<const measurement&>(whole));
    }
    add(whole);
    if (row["classes"]) read_classes(row["classes"], whole);
    if (row["probe"]) read_probe(row["probe"], whole);
  }

  /// Call it only for a round that ran to its end. Before that, a higher load may yet meet the SLO.
  void finish_round() {
    if (mix_->slo && round_.main && round_.slo_load) {
      measurement& main = test_->measurements[*round_.main];
      main[figure::slo_load_per_s] = round_.slo_load;
      mix_row found{{.size_bytes = main.size_bytes, .disturbance = round_.disturbance}};
      found[figure::slo_load_per_s] = round_.slo_load;
      found.subject = mix_subject::slo;
      found.requests = mix_->slo->name();
      found.round = round_.number;
      add(std::move(found));
    }
    round_ = {.number = round_.number + 1};
  }

 private:
  struct round_so_far {
    std::size_t number = 1;
    std::optional<std::size_t> main{};  ///< Its index in the test's measurements.
    std::optional<double> slo_load{};
    std::optional<double> disturbance{};  ///< The worst, since one step can decide `slo_load`.
    bool has_idle_probe = false;
  };

  void note_slo(const mix_row& whole) {
    // A server's file has no latency, and so does not know what met the SLO.
    if (!whole.load || (!whole.load->meets_slo && !whole[figure::median_us])) return;
    const double met = whole.load->meets_slo.value_or(false) ? whole.load->per_s : 0;
    round_.slo_load = std::max(round_.slo_load.value_or(0), met);
    round_.disturbance = std::max(round_.disturbance, whole.disturbance);
  }

  void add(mix_row row) {
    row.part = row.requests;
    if (const auto share = row.share()) {
      row.part +=
          fmt::format(" at {}{}", share_text(*share), row.refines_slo() ? ", refining" : "");
    } else if (mix_->is_sweep && row.subject <= mix_subject::probe) {
      row.part += " in a closed loop";
    }
    row.shares_connection = !parts_.insert(row.part).second;
    mix_->rows.push_back(std::move(row));
  }

  static mix_row stream_of(const mix_row& whole, const json_node& stream, std::string_view key) {
    mix_row found{{.size_bytes = stream["size_bytes"].integer(), .disturbance = whole.disturbance}};
    read_latency(stream[key], found);
    if (stream[key]["samples"]) found.iterations = stream[key]["samples"].integer();
    found.load = whole.load;
    found.round = whole.round;
    return found;
  }

  void read_classes(const json_node& classes, const mix_row& whole) {
    std::map<std::string, std::size_t> uses;
    classes.each([&](const json_node& each) {
      mix_row found = stream_of(whole, each, "latency");
      found.subject = mix_subject::one_class;
      found.requests = requests_in(each);
      if (const std::size_t use = ++uses[found.requests]; use > 1)
        found.requests += fmt::format(" #{}", use);
      found.weight = each["weight"].number();
      found.iterations = each["messages"].integer();
      read_bandwidth(each, found);
      add(std::move(found));
    });
  }

  void read_probe(const json_node& probe, const mix_row& whole) {
    mix_row loaded = stream_of(whole, probe, "latency");
    loaded.subject = mix_subject::probe;
    loaded.requests = "probe " + requests_in(probe);
    add(std::move(loaded));

    // Rows repeat the idle figure, and a copy must not count as another round.
    if (!probe["idle_latency"] || std::exchange(round_.has_idle_probe, true)) return;
    mix_row idle = stream_of(whole, probe, "idle_latency");
    if (std::exchange(last_idle_, idle.figures) == idle.figures) return;
    idle.subject = mix_subject::idle_probe;
    idle.requests = "idle probe " + requests_in(probe);
    idle.load.reset();
    add(std::move(idle));
  }

  saved_test* test_;
  saved_mix* mix_;
  double other_load_;
  std::optional<std::uint64_t> round_in_file_;
  round_so_far round_;
  std::set<std::string> parts_;
  decltype(measurement::figures) last_idle_{};
};

}  // namespace

void read_mix(const json_node& document, saved_test& into) {
  const json_node options = document["options"];
  const bool is_sweep =
      value_of(into.options, "load") == "sweep" || (options["slo"] && !options["load"]);
  into.mix = std::make_shared<saved_mix>();
  into.mix->is_sweep = is_sweep;
  into.mix->workload = workload_in(options, is_sweep);
  if (const json_node slo = document["slo"])
    into.mix->slo = {slo["percentile"].number(), slo["limit_us"].number()};
  into.program = mix_program;
  into.variant = "mix " + into.connection;
  if (!into.mix->workload.empty()) into.variant += ' ' + into.mix->workload;

  mix_reader reader(into, document["other_load"].optional_number().value_or(0));
  document["rows"].each([&](const json_node& row) { reader.read_row(row); });
  const run_status status = status_in(document);
  if (status == run_status::ok || status == run_status::missed_limit) reader.finish_round();
}

}  // namespace verbench::tools::results
