// A soak's log as CSV: a line for each NIC in each interval, each event, each finding and each
// verdict.

#include <fmt/compile.h>
#include <fmt/format.h>

#include "common/escape.hpp"
#include "report/soak/formats.hpp"
#include "results/json/soak.hpp"

namespace verbench::tools::report {
namespace {

/// Such as "ethtool/rx_prio3_pause=12 hw_counters/np_cnp_sent=3".
std::string rises_field(const std::vector<counter>& rises) {
  std::string field;
  for (const counter& each : rises) {
    if (!field.empty()) field += ' ';
    field.append(each.name).append(1, '=').append(fmt::format_int(each.increase).c_str());
  }
  return csv_field(field, field.size());
}

class soak_csv_writer final : public results::soak_listener {
 public:
  explicit soak_csv_writer(const std::filesystem::path& output) : file_(output) {}

  void begin(const results::logged_soak& soak) override {
    const results::soak_start& start = soak.summary.start();
    hosts_ = fmt::format("{},{},{}", soak.number, csv_field(start.host), csv_field(start.peer));
    nics_.clear();
    for (const results::soak_nic& nic : start.nics) {
      nics_.push_back(fmt::format("{},{},{},{},{},{}", hosts_, csv_field(nic.device), nic.port,
                                  csv_field(nic.peer_device), nic.peer_port, nic.software));
    }
  }

  void add(const results::soak_interval& interval) override {
    const std::string when = fmt::format("{},{},{}", results::utc_with_milliseconds(interval.time),
                                         interval.elapsed_s, interval.duration_s);
    for (std::size_t at = 0; at < nics_.size(); ++at) {
      const results::nic_interval& nic = interval.nics[at];
      const std::string latencies =
          nic.probes == 0
              ? ",,"
              : fmt::format(FMT_COMPILE("{},{},{}"), nic.p50_us, nic.p99_us, nic.max_us);
      write(fmt::format(FMT_COMPILE("interval,{},{},{},{},{},{},{},\n"), nics_[at], when, nic.gbps,
                        nic.probes, latencies, rises_field(nic.counters),
                        rises_field(nic.peer_counters)));
    }
  }

  void add(const results::soak_event& event) override {
    const bool recovers = event.kind == results::soak_event_kind::recovery;
    write(fmt::format("{},{},{},{},{},,,,,,,,{}\n", name(event.kind), nics_[event.nic],
                      results::utc_with_milliseconds(event.time), event.elapsed_s,
                      recovers ? fmt::to_string(event.outage_s) : "", csv_field(event.cause)));
  }

  void finish(const results::logged_soak& soak) override {
    const soak_verdict verdict = verdict_on(soak);
    write_verdict(verdict.word.text, verdict.reasons);
  }

  void commit(const std::vector<std::string>& lost_soaks) {
    hosts_ = ",,";
    for (const std::string& sentence : lost_soaks) write_verdict("INCOMPLETE", {sentence});
    file_.append(pending_);
    file_.commit();
  }

 private:
  void write_verdict(std::string_view word, const std::vector<std::string>& reasons) {
    const std::string no_figures(16, ',');
    for (const std::string& each : reasons)
      write(fmt::format("finding,{}{}{}\n", hosts_, no_figures, csv_field(each)));
    write(fmt::format("verdict,{}{}{}\n", hosts_, no_figures, word));
  }

  void write(std::string_view line) {
    pending_ += line;
    if (pending_.size() < 65536) return;
    file_.append(pending_);
    pending_.clear();
  }

  file_writer file_;
  std::string pending_ =
      "record,soak,host,peer_host,device,port,peer_device,peer_port,software,time,elapsed_s,"
      "duration_s,gbps,probes,p50_us,p99_us,max_us,counters,peer_counters,text\n";
  std::string hosts_;              ///< The fields from `soak` to `peer_host`.
  std::vector<std::string> nics_;  ///< For each NIC, the fields from `soak` to `software`.
};

}  // namespace

void write_soak_csv(const results::soak_source& source, const std::filesystem::path& output) {
  soak_csv_writer writer(output);
  writer.commit(results::read_soak_log(source, writer));
}

}  // namespace verbench::tools::report
