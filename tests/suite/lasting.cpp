#include "suite/lasting.hpp"

#include <fstream>
#include <utility>

namespace programs {

lasting_server::lasting_server(const std::string& flags, command prefix, std::string host)
    : running(prefix + ours("verbench serve -p 0 " + flags)),
      prefix_(std::move(prefix)),
      host_(std::move(host)) {
  running.await_output("\n");
  port_ = words(running.out()).back();
}

command lasting_server::client(const std::string& line) const {
  return prefix_ + ours(line) + command{"-p", port_, host_};
}

suite_on_disk::suite_on_disk(const std::string& text) { write_file(path, text); }

command suite_on_disk::line(const std::string& flags) const {
  return ours("verbench suite " + path + ' ' + flags);
}

side suite_on_disk::run(const std::string& flags, const command& prefix) const {
  const std::string result = folder / "result.json";
  const finished done = process(prefix + line(flags + " --json " + result)).wait(300s);
  return {done, read_json(result)};
}

void write_file(const std::string& path, const std::string& text) { std::ofstream(path) << text; }

std::string xpath(const std::string& file, const std::string& query) {
  const finished done = run({"xmllint", "--xpath", query, file});
  CHECK(done.err.empty());
  return done.out.substr(0, done.out.find_last_not_of('\n') + 1);
}

}  // namespace programs
