#pragma once
// What the tests that run on node1 of tests/lab/two-hosts share.

#include <cstdlib>
#include <string>

#include "suite/lasting.hpp"

namespace two_hosts {

using namespace programs;  // NOLINT(google-build-using-namespace)

inline const command to_node2{"ssh", "node2"};
inline const std::string node2_by_roce = "192.0.2.2";
inline const std::string node2_by_iwarp = "198.51.100.2";

inline void must_run(const std::string& line) {
  const finished done = process(words(line)).wait(6min);
  INFO(line, ": ", done.err);
  REQUIRE(done.exit_code == 0);
}

/// Changes the lab while it lives.
class lab_change {
 public:
  lab_change(const std::string& change, const std::string& undo) : undo_(words(undo)) {
    must_run(change);
  }
  lab_change(const lab_change&) = delete;
  lab_change& operator=(const lab_change&) = delete;
  ~lab_change() { process(undo_).wait(); }

 private:
  command undo_;
};

/// Puts scratch folders where both hosts see them, so that node2's results can be read here.
struct both_hosts {
  both_hosts() { ::setenv("TMPDIR", "/run/job", 1); }  // NOLINT(concurrency-mt-unsafe)
};

/// verbench serve on node2. Ending ssh would not end it.
struct serve_on_node2 {
  lasting_server server{"--open", to_node2 + words("echo $$ >/run/serve.pid; exec")};
  lab_change ending{"true", "ssh node2 kill $(cat /run/serve.pid)"};

  [[nodiscard]] std::string flags(const std::string& host = "node2") const {
    return " -p " + server.port() + ' ' + host;
  }
};

}  // namespace two_hosts
