#include "provider_rig.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "support/text.hpp"

namespace support {
namespace {

rig_event parse_event(const std::string& line) {
  rig_event event;
  for (const std::string& word : words(line)) {
    const std::size_t equals = word.find('=');
    if (equals != std::string::npos) event.fields[word.substr(0, equals)] = word.substr(equals + 1);
  }
  return event;
}

std::vector<std::uint8_t> from_hex(const std::string& text) {
  std::vector<std::uint8_t> bytes;
  for (std::size_t i = 0; i < text.size(); i += 2)
    bytes.push_back(static_cast<std::uint8_t>(std::stoul(text.substr(i, 2), nullptr, 16)));
  return bytes;
}

/// "--error-at" becomes "VERBENCH_RIG_ERROR_AT".
std::string variable_for(const std::string& flag) {
  std::string name = flag.substr(2);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) {
    return static_cast<char>(letter == '-' ? '_' : std::toupper(letter));
  });
  return "VERBENCH_RIG_" + name;
}

}  // namespace

std::vector<rig_event> rig_reports::events(const std::string& name) const {
  std::vector<rig_event> found;
  for (const std::string& line : lines(contents_of(folder_ + "/trace")))
    if (line.starts_with(name + " ")) found.push_back(parse_event(line));
  return found;
}

std::vector<traced_wqe> rig_reports::wqes() const {
  using announced = traced_wqe::announced;
  std::vector<traced_wqe> found;
  std::map<std::uint64_t, std::size_t> latest_of_qp;
  for (const std::string& line : lines(contents_of(folder_ + "/trace"))) {
    const rig_event event = parse_event(line);
    if (line.starts_with("wqe ")) {
      latest_of_qp[event["qpn"]] = found.size();
      found.push_back({event, from_hex(event.text("bytes")),
                       event["rung"] != 0 ? announced::by_doorbell : announced::by_later_wqe});
    } else if (line.starts_with("blueflame ")) {
      found.at(latest_of_qp.at(event["qpn"])).how = announced::by_blueflame;
    }
  }
  return found;
}

std::string rig_reports::take_violations() const {
  const std::string violations = contents_of(folder_ + "/violations");
  std::filesystem::remove(folder_ + "/violations");
  return violations;
}

provider_rig::provider_rig(std::string settings) : rig_reports(""), settings_(std::move(settings)) {
  folder_ = scratch_ / ".";
}

provider_rig::~provider_rig() {
  const std::string violations = take_violations();
  CHECK_MESSAGE(violations.empty(), violations);
}

// Not through tests/rig/run, so that the process that a test signals is the program itself.
command provider_rig::prefix(const std::string& own_settings) const {
  command line{"env", "LD_PRELOAD=" RIG_LIBRARY, "VERBENCH_RIG_FOLDER=" + folder_};
  const command flags = words(settings_ + " " + own_settings);
  std::string searched = std::ranges::count(flags, "--gpus") != 0 ? SOFTGPU_FOLDER : "";
  if (const char* const libraries = std::getenv("VERBENCH_RIG_LIBRARIES"))
    searched.append(searched.empty() ? "" : ":").append(libraries);
  if (!searched.empty()) line.push_back("LD_LIBRARY_PATH=" + searched);
  for (std::size_t i = 0; i < flags.size(); i += 2)
    line.push_back(variable_for(flags[i]) + "=" + flags.at(i + 1));
  return line;
}

}  // namespace support
