#include "results/json/soak_log.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "results/json/soak_records.hpp"

namespace verbench::tools::results {
namespace {

constexpr std::size_t max_line_mebibytes = 4;
constexpr std::size_t max_line_bytes = max_line_mebibytes << 20U;
constexpr std::size_t max_soaks = 10'000;
constexpr std::string_view start_of_a_soak = R"({"record":"start")";

/// The log rounds its times to 0.1 ms.
constexpr double rounding_s = 0.001;

class soak_log_reader {
 public:
  soak_log_reader(const soak_source& source, soak_listener& listener)
      : source_(source), listener_(listener) {}

  void add_line(std::string_view line) {
    ++line_;
    try {
      if (line.size() > max_line_bytes)
        throw_usage(fmt::format("it is longer than the limit of {} MiB", max_line_mebibytes));
      if (soak_ && scan_soak_interval(line, nic_count(), scanned_)) return add_interval(scanned_);
      // cat puts the next log straight after a line that has no newline.
      const std::size_t joint = std::min(line.find(start_of_a_soak, 1), line.size());
      add_record(line.substr(0, joint));
      add_record(line.substr(joint));
    } catch (const error& problem) {
      if (problem.kind() != failure::bad_usage) throw;  // The listener could not write.
      throw_usage(
          fmt::format("cannot read '{}': line {}: {}", source_.name, line_, problem.cause()),
          problem.remedy());
    }
  }

  std::vector<std::string> finish() {
    finish_soak();
    if (soaks_ == 0)
      throw_usage(fmt::format("cannot read '{}': it has no whole record", source_.name));
    return std::move(lost_soaks_);
  }

 private:
  [[nodiscard]] std::size_t nic_count() const { return soak_->summary.start().nics.size(); }

  void add_record(std::string_view text) {
    // After a crash, a file system can leave NULs where the last write should be.
    const bool has_nuls = text.ends_with('\0');
    text = text.substr(0, text.find_last_not_of(std::string_view("\0 \t\r", 4)) + 1);
    if (text.empty() && !has_nuls) return;
    if (text.empty() || (text.starts_with('{') && is_truncated_json(text)))
      return add_cut_line(text);
    const std::shared_ptr<const json_tree> tree = parse_json(text);
    const json_node record(*tree);
    if (!text.substr(text.find_first_not_of(" \t")).starts_with('{'))
      throw_usage("it is not a record");
    const std::string kind = record["record"].text();
    if (kind == "start") return begin_soak(read_soak_start(record));
    if (!soak_) throw_outside_a_soak();
    if (kind == "interval") return add_interval(read_soak_interval(record, nic_count()));
    if (kind == "end") return end_soak(read_soak_end(record));
    using enum soak_event_kind;
    for (const soak_event_kind each : {outage, corruption, recovery}) {
      if (kind == name(each)) return add_event(read_soak_event(record, each, nic_count()));
    }
    record["record"].throw_expected("a kind that this release knows");
  }

  [[noreturn]] void throw_outside_a_soak() const {
    if (cut_line_)
      throw_usage(fmt::format("it continues a soak after line {}, which is cut short", *cut_line_));
    throw_usage("it belongs to no soak, since a start record is missing before it");
  }

  /// A cut line ends its soak, so that only a start record may follow.
  void add_cut_line(std::string_view text) {
    const bool may_be_start = text.starts_with(start_of_a_soak.substr(0, text.size()));
    if (soak_ && !text.starts_with(start_of_a_soak)) {
      soak_->missing.push_back(said(fmt::format("Line {} is cut short, and was left out.", line_)));
    } else if (may_be_start) {
      count_soak();
      lost_soaks_.push_back(said(fmt::format(
          "Line {} is cut short: a soak began there, and nothing is known of it.", line_)));
    } else {
      throw_outside_a_soak();
    }
    finish_soak();
    cut_line_ = line_;
  }

  void count_soak() const {
    if (soaks_ + lost_soaks_.size() == max_soaks)
      throw_usage(fmt::format("the log has more than the limit of {} soaks", max_soaks),
                  "split it at a start record");
  }

  void begin_soak(soak_start start) {
    finish_soak();
    count_soak();
    start_line_ = line_;
    cut_line_.reset();
    has_gap_ = false;
    listener_.begin(soak_.emplace(logged_soak{soak_summary(std::move(start)), ++soaks_}));
  }

  /// Intervals follow each other without a gap, up to the end record.
  void check_continues_at(double elapsed_s) {
    const double reached_s = soak_->summary.elapsed_s();
    if (elapsed_s < reached_s - rounding_s) {
      throw_usage(
          fmt::format("it goes back to {:g} s after the start, from {:g} s", elapsed_s, reached_s));
    }
    if (elapsed_s <= reached_s + rounding_s || std::exchange(has_gap_, true)) return;
    soak_->missing.push_back(
        said(fmt::format("Intervals are missing, first those of {:g} s before line {}.",
                         elapsed_s - reached_s, line_)));
  }

  void add_interval(const soak_interval& interval) {
    check_continues_at(interval.elapsed_s - interval.duration_s);
    soak_->summary.add(interval);
    listener_.add(interval);
  }

  void add_event(const soak_event& event) {
    soak_->summary.add(event);
    listener_.add(event);
  }

  void end_soak(soak_end end) {
    check_continues_at(end.elapsed_s);
    soak_->end = std::move(end);
    finish_soak();
  }

  void finish_soak() {
    if (!soak_) return;
    if (!soak_->end) {
      soak_->missing.push_back(said(fmt::format(
          "The soak from line {} has no end record: it was killed, could not write, or still runs.",
          start_line_)));
    }
    listener_.finish(*soak_);
    soak_.reset();
  }

  [[nodiscard]] std::string said(std::string sentence) const {
    source_.on_missing(sentence);
    return sentence;
  }

  const soak_source& source_;
  soak_listener& listener_;
  std::size_t line_ = 0;
  std::size_t start_line_ = 0;
  std::size_t soaks_ = 0;
  std::optional<logged_soak> soak_;      ///< Empty between two soaks.
  std::optional<std::size_t> cut_line_;  ///< The line that has ended the last soak.
  bool has_gap_ = false;
  std::vector<std::string> lost_soaks_;
  soak_interval scanned_;  ///< Kept for its memory.
};

}  // namespace

std::vector<std::string> read_soak_log(const soak_source& source, soak_listener& listener) {
  soak_log_reader reader(source, listener);
  while (const std::optional<std::string_view> line = source.file.next_line(max_line_bytes + 1))
    reader.add_line(*line);
  return reader.finish();
}

}  // namespace verbench::tools::results
