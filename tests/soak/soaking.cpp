#include "soak/soaking.hpp"

#include <algorithm>
#include <iterator>

namespace soaking {

std::vector<json> read_log(const std::string& path) {
  std::vector<json> records;
  for (const std::string& line : lines(contents_of(path))) records.push_back(json::parse(line));
  return records;
}

std::vector<json> soak_result::records(const std::string& kind) const {
  std::vector<json> found;
  std::ranges::copy_if(log, std::back_inserter(found),
                       [&](const json& each) { return each.at("record") == kind; });
  return found;
}

std::vector<std::string> soak_result::blamed() const {
  std::vector<std::string> devices;
  for (const json& finding : log.back().at("findings")) {
    const std::string device =
        log.front()["nics"].at(finding.at("nic").get<std::size_t>())["device"];
    if (std::ranges::count(devices, device) == 0) devices.push_back(device);
  }
  return devices;
}

double soak_result::rise_of(const std::string& key, const std::string& name,
                            std::size_t nic) const {
  double sum = 0;
  for (const json& interval : records("interval")) {
    if (interval.at(key).contains(name)) sum += interval[key][name].at(nic).get<double>();
  }
  return sum;
}

void running_soak::await(const std::string& kind, std::size_t count) const {
  const auto has_come = [&] {
    const auto is_of_kind = [&](const std::string& line) {
      return line.starts_with(R"({"record":")" + kind + '"');
    };
    return std::cmp_greater_equal(std::ranges::count_if(lines(contents_of(log_path)), is_of_kind),
                                  count);
  };
  const bool came = eventually(has_come, 2min);
  INFO(kind, '\n', running.out(), running.err());
  REQUIRE(came);
}

soak_result running_soak::finish() { return {running.wait(2min), read_log(log_path)}; }

soak_result soak_on(const std::string& client_device, const std::string& server_device,
                    const std::string& flags) {
  const lasting_server server("--bind 127.0.0.1", soft(server_device));
  return running_soak(soft(client_device) +
                      ours("verbench soak 127.0.0.1 -p " + server.port() + ' ' + flags))
      .finish();
}

}  // namespace soaking
