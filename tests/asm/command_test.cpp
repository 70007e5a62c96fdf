// verbench asm as people use it: with the build's compiler, and with scripts that stand in for one.

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "asm/this_build.hpp"
#include "programs/pair.hpp"

using namespace programs;

namespace {

command asm_with(const std::string& compiler, const std::string& line) {
  return ours("verbench asm") + command{"--cxx", compiler} + words(line);
}

/// With single spaces, so that a test does not depend on the columns' widths.
std::string squeezed(const std::string& text) {
  std::string result;
  for (const std::string& line : lines(text)) {
    for (const std::string& word : words(line)) result += word + ' ';
    if (result.ends_with(' ')) result.pop_back();
    result += '\n';
  }
  return result;
}

std::string output_of(const command& line) {
  const finished done = run(line);
  REQUIRE_MESSAGE(done.exit_code == 0, done.err);
  CHECK(done.err.empty());
  return squeezed(done.out);
}

std::string one_file_for(const std::string& line) {
  return output_of(ours("verbench asm --source /dev/stdout " + line));
}

class stand_in_compiler {
 public:
  explicit stand_in_compiler(const std::string& script) {
    std::ofstream(path()) << "#!/bin/sh\ncd \"$(dirname \"$0\")\"\n" << script << '\n';
    std::filesystem::permissions(path(), std::filesystem::perms::owner_all);
  }

  [[nodiscard]] std::string path() const { return folder_ / "stand in"; }
  [[nodiscard]] std::string wrote(const std::string& file) const {
    return contents_of(folder_ / file);
  }

 private:
  scratch_folder folder_;
};

/// One whose timed function has this body.
stand_in_compiler compiler_that_writes(const std::string& target, const std::string& body) {
  return stand_in_compiler(
      "cat <<'END'\n.file 1 \"/absent/infiniband/verbs.h\"\n"
      ".file 2 \"/absent\" \"ours.hpp\"\n"
      ".type target_is_" +
      target +
      ", @function\n.size target, 0\n"
      ".type run_loop_0, @function\njmp twin\n.size run_loop_0, 0\n"
      ".set twin, _Z14bandwidth_loopv\n"
      ".type _Z14bandwidth_loopv, %function\n" +
      body + "\nEND");
}

const std::string hanging_script = "sleep 100 &\necho $! >helper\nwait";

}  // namespace

TEST_SUITE_BEGIN("asm");

TEST_CASE("a moved tree shows the hot loop beside its own source lines, and nothing cold") {
  namespace fs = std::filesystem;
  const scratch_folder folder;
  const fs::path tree = folder / "moved h\u00e9re";
  fs::create_directories(tree / "bin");
  fs::copy(ours("verbench").front(), tree / "bin");
  const command line = command{tree / "bin/verbench", "asm", "--cxx", this_build::compiler} +
                       words("ib_write_bw -Q 64 -s 8 --use_old_post_send");
  CHECK(run(line).err == has("headers are missing"));

  fs::copy(this_build::headers, tree / "include", fs::copy_options::recursive);
  std::string poster;
  for (const std::string& each : lines(contents_of(tree / "include/verbench/kernel/poster.hpp")))
    poster += each + (each.ends_with(';') ? " // Moved.\n" : "\n");
  std::ofstream(tree / "include/verbench/kernel/poster.hpp") << poster;

  const std::string out = output_of(line);
  CHECK(out == has("write_bw_rc: the send half, ibv_post_send, not inline"));
  CHECK(out == has("; // Moved.\n"));
  CHECK(out == has("ops.post_send(qp, wr, bad_wr);\n"));
  CHECK(out == has(" poll_cq\n"));
  CHECK(out == has(" post_send\n"));
  CHECK(out == has("provider calls, 0 other calls, 0 divisions\n"));
  CHECK(out != has("watchdog::"));
  CHECK(out != has(" ret\n"));
}

TEST_CASE("a direct loop shows its barriers, and calls no provider" *
          doctest::skip(!this_build::budgets_apply)) {
  const std::string out = output_of(asm_with(this_build::compiler, "write_bw_rc --posting direct"));
  CHECK(out == has("write_bw_rc: the send half, direct, not inline, knobs{.post_list = 1}\n"));
  CHECK(out == has(" sfence "));
  CHECK(out == has(" 0 provider calls, "));
}

TEST_CASE("two builds stand side by side") {
  const std::string out = output_of(
      asm_with(this_build::compiler, "send_bw_ud --extras --vs send_lat_xrc --flags -O3"));
  CHECK(out == has("< send_bw_ud: both halves, ibv_wr_*, not inline, knobs{}, ibv_poll_cq, with "
                   "the extras\n"));
  CHECK(out == has("> send_lat_xrc: ibv_wr_*, inline, knobs{}, ibv_poll_cq, with the extras\n"));
  CHECK(out == has("< " + std::string(this_build::compiler) + " -std=c++20 -O2: "));
  CHECK(out == has("> " + std::string(this_build::compiler) + " -std=c++20 -O2 -O3: "));
  CHECK(out.find("wr_set_ud_addr,") < out.find("wr_set_xrc_srqn,"));
  CHECK(out == has("wr_set_xrc_srqn,"));
}

TEST_CASE("the one file compiles with only the system's headers") {
  const scratch_folder folder;
  const auto compile = [&](const std::string& variant) {
    const std::string file = folder / (variant + ".cpp");
    CHECK(output_of(ours("verbench asm " + variant) + command{"--source", file}).empty());
    CHECK(contents_of(file) != has("#include <verbench"));
    CHECK(contents_of(file).size() < 150'000);
    return process(command{this_build::compiler, file} + words("-std=c++20 -Wall -Werror -S -o -"));
  };
  process bandwidth = compile("send_imm_bw_xrc");
  process latency = compile("compare_swap_lat_rc");
  CHECK(bandwidth.wait().out == has("bandwidth_loop"));
  CHECK(latency.wait().out == has("latency_loop"));
  CHECK(contents_of(folder / "compare_swap_lat_rc.cpp") != has("class sender"));
}

TEST_CASE("each flag picks its loop") {
  const std::vector<std::pair<std::string, std::string>> choices{
      {"write_bw_uc", "wr_poster<verb_kind::write, false, addressed_by::qp>;"},
      {"write_bw_rc", "out = sender<posting, polling, knobs{.post_list = 1}>;"},
      {"write_bw_rc -l any", "out = sender<posting, polling, knobs{}>;"},
      {"write_bw_rc -l 8 -Q 4 -t 64 -I 32 -s 1K",
       "{.post_list = 8, .signal_interval = 4, .depth = 64, .inline_size = 32, .size = 1024}>;"},
      {"write_bw_rc -I 32 -s 32", "wr_poster<verb_kind::write, true, addressed_by::qp, 32>;"},
      {"write_bw_rc -I 32 -s 33", "wr_poster<verb_kind::write, false, addressed_by::qp, 33>;"},
      {"write_bw_rc -s 32 --use_old_post_send", "post_send_poster<verb_kind::write, 32>;"},
      {"read_lat_rc", "using polling = start_poll_poller;"},
      {"read_lat_rc --keep_locks", "using polling = poll_cq_poller;"},
      {"read_lat_rc --use_old_post_send", "using polling = poll_cq_poller;"},
      {"read_lat_rc --posting post_send", "post_send_poster<verb_kind::read>;"},
      {"read_lat_rc --posting direct", "direct_poster<verb_kind::read, false, false>;"},
      {"send_lat_dc --posting direct", "direct_poster<verb_kind::send, true, true>;"},
      {"send_bw_dc --posting direct --half receive", "true, mlx5::post_recv_directly>;"},
      {"send_lat_ud", "<verb_kind::send, true, addressed_by::address_handle>;"},
      {"send_lat_xrc -I 0", "<verb_kind::send, false, addressed_by::remote_srq>;"},
      {"send_lat_rc -s 4K", "<verb_kind::send, false, addressed_by::qp, 4096>;"},
      {"send_bw_rc", "using in = no_half;"},
      {"send_bw_xrc --half receive",
       "single_recv_poster<test_kind::bandwidth, true, post_recv_by_verbs>;"},
      {"send_bw_xrc --half receive", "no_features;\nusing out = no_half;\nusing in = receiver<"},
      {"write_imm_bw_rc --half both", "1}>;\nusing in = receiver<"},
      {"read_bw_rc --extras", "using features = bandwidth_features;"},
      {"ib_atomic_lat", "// fetch_add_lat_rc:"},
      {"raw_ethernet_bw", "// send_bw_raw:"},
  };
  for (const auto& choice : choices)
    CHECK_MESSAGE(contains(one_file_for(choice.first), choice.second), choice.first);
}

TEST_CASE("x86-64 is read: nested loops, cold paths, each kind of call, and a jump table") {
  const stand_in_compiler compiler = compiler_that_writes("x86_64", R"(
        pushq %rbx
    .L1: # A comment
        .loc 2 7 1
        divq %rcx
    .L2:
        .loc 1 9 1
        call *96(%rax)
        .loc 2 8 1
        jne .L2
        js .L5
        call *%rbx
        call *_Znwm@GOTPCREL(%rip)
        notrack jmp *%rax
    .L3:
        decl %eax
        jne .L1
        ret
    .L5:
        idivq %rcx
        call _ZN8verbench6detail8watchdog5checkEm
        jmp .L1)");
  const std::string out = output_of(asm_with(compiler.path(), "write_bw_rc"));
  CHECK(out == has(squeezed(R"(for x86-64

      A   A: divq %rcx        ours.hpp:7
      AB  B: call *96(%rax)   verbs.h:9
      AB     jne B            ours.hpp:8
      A      js <out>
      A      call *%rbx
      A      call operator new
      A      jmp *%rax
      A      decl %eax
      A      jne A
             <out>

      Loop Instructions Branches Min per pass Calls
      A    9            4        9            (a pointer), operator new
        B  2            1        2            provider

      9 instructions (2 innermost), 4 branches, 1 provider call, 2 other calls, 1 division)")));
}

TEST_CASE("Intel's syntax is read") {
  const stand_in_compiler compiler = compiler_that_writes("x86_64", R"(
    .L1:
        .loc 1 9 1
        call [QWORD PTR 96[rax]]
        call r12
        call rand
        jmp .L1)");
  CHECK(output_of(asm_with(compiler.path(), "write_bw_rc")) == has("4 provider, provider, rand\n"));
}

TEST_CASE("AArch64 is read") {
  const stand_in_compiler compiler = compiler_that_writes("aarch64", R"(
    .LBB0_1: // A comment
        .loc 1 9 1
        blr x8
        .loc 2 7 1
        tbnz w0, #31, .LBB0_3
        isb; mrs x0, cntvct_el0
        bic x1, x1, x2
        udiv x0, x0, x1
        b.eq .LBB0_2
        bl malloc
    .LBB0_2:
        b .LBB0_1
    .LBB0_3:
        bl _ZN8verbench6detail10rate_meter14update_windowsEv
        b .LBB0_1)");
  const std::string out = output_of(asm_with(compiler.path(), "write_bw_rc"));
  CHECK(out == has("for AArch64\n"));
  CHECK(out == has("A tbnz w0, #31, <out>"));
  CHECK(out == has("A b.eq A1\nA bl malloc\nA A1: b A\n"));
  CHECK(out == has("A 9 3 8 provider, malloc\n"));
  CHECK(out == has("1 provider call, 1 other call, 1 division\n"));
}

TEST_CASE("side by side, like instructions share a row and the others are marked") {
  const stand_in_compiler left =
      compiler_that_writes("x86_64", ".L1:\n.loc 2 1\nincl %eax\n.loc 2 2\nmovl $1, %esi\njmp .L1");
  const stand_in_compiler right =
      compiler_that_writes("x86_64", ".L7:\n.loc 2 2\nmovl $2, %esi\n.loc 2 3\nnop\njmp .L7");
  CHECK(output_of(asm_with(left.path(), "write_bw_rc --vs") + command{"--cxx", right.path()}) ==
        has("A A: incl %eax < ours.hpp:1\n"
            "A movl $1, %esi | A A: movl $2, %esi ours.hpp:2\n"
            "> A nop ours.hpp:3\n"
            "A jmp A A jmp A ours.hpp:2\n"));
}

TEST_CASE("flags reach the compiler as they were typed, and its words reach the user") {
  const stand_in_compiler compiler("printf '%s\\n' \"$@\" >arguments\necho 'no good' >&2\nexit 4");
  const finished done = run(asm_with(compiler.path(), "write_bw_rc") +
                            command{"--flags", "-DA=$HOME;`id` *", "--flags", "\"-DB=two words\""});
  CHECK(compiler.wrote("arguments") == has("-O2\n-DA=$HOME;`id`\n*\n-DB=two words\n"));
  CHECK(done.exit_code == 1);
  CHECK(done.out.empty());
  CHECK(done.err == "no good\nverbench: '" + compiler.path() + "' failed with exit code 4\n");
}

TEST_CASE("output that holds no loop, or is for another target, is refused") {
  const stand_in_compiler straight = compiler_that_writes("x86_64", "ret");
  const finished no_loop = run(asm_with(straight.path(), "write_bw_rc"));
  CHECK(no_loop.exit_code == 1);
  CHECK(no_loop.err == has("found no hot loop"));
  check_refused("verbench asm write_bw_rc --cxx true", "x86-64 or AArch64", "--source", 77, {});
}

TEST_CASE("a compiler that hangs is ended with its helpers, at the deadline") {
  const stand_in_compiler compiler(hanging_script);
  const finished done = run(asm_with(compiler.path(), "write_bw_rc --timeout 1"));
  CHECK(done.exit_code == 1);
  CHECK(done.err == has("did not finish in 1 s; raise --timeout"));
  // On a busy host the deadline may come before there is a helper.
  const std::string helper = compiler.wrote("helper");
  CHECK(eventually([&] { return helper.empty() || has_ended(helper); }));
}

TEST_CASE("and at Ctrl-C") {
  const stand_in_compiler compiler(hanging_script);
  process tool(asm_with(compiler.path(), "write_bw_rc"));
  REQUIRE(eventually([&] { return compiler.wrote("helper").ends_with('\n'); }));
  tool.signal(SIGINT);
  CHECK(tool.wait().err == "verbench: interrupted\n");
  CHECK(eventually([&] { return has_ended(compiler.wrote("helper")); }));
}

TEST_CASE("bad usage of asm is refused by name") {
  const auto refused = [](const std::string& line, const char* names, const char* suggests) {
    check_refused("verbench asm " + line, names, suggests, 2, {});
  };
  refused("", "needs a variant", "write_bw_rc");
  refused("write_bw", "'write_bw'",
          "send_{lat,bw}_{rc,uc,ud,xrc,raw,dc,srd} write_{lat,bw}_{rc,uc,xrc,dc,srd}");
  refused("write_bw_ud", "write_bw_ud", "UD carries only sends");
  refused("write_bw_rc --cxx no-such-c++", "'no-such-c++'", "--cxx");
  refused("write_bw_rc -l 6 -Q 4", "write_bw_rc", "a multiple of signal_interval");
  refused("write_bw_rc -t 0xffffffff", "write_bw_rc", "depth is from 1");
  refused("write_bw_rc -l some", "-l 'some'", "digits");
  refused("read_bw_rc -I 8", "read_bw_rc", "no data to inline");
  refused("write_bw_xrc --posting direct", "write_bw_xrc", "RC, UC, UD and DC");
  refused("write_bw_dc --posting post_send", "write_bw_dc", "only ibv_wr_*");
  refused("send_lat_rc -l any", "-l any", "bandwidth");
  refused("send_lat_rc --half send", "--half", "the same loop");
  refused("write_bw_rc --half receive", "--half receive", "write_imm");
  refused("send_bw_rc --half receive -Q 2", "-Q", "receive half");
  refused("send_bw_rc --half both --extras", "--half", "--extras");
  refused("write_bw_rc --vs --vs", "only two", "--vs once");
  refused("write_bw_rc read_bw_rc --source x.cpp", "--source", "one variant");
  refused("write_bw_rc --source /absent/x.cpp", "--source", "/absent/x.cpp");
  refused("write_bw_rc --flags \"-O3", "--flags", "quote");
  refused("write_bw_rc --timeout 0", "--timeout", "1 to");
  refused("--table -l 2", "-l", "--table");
  refused("--table --vs", "--vs", "--table");
  refused("--table --source x.cpp", "--table", "--source");
  CHECK(output_of(ours("verbench asm --help")) == has("fetch_add_{lat,bw}_{rc,xrc,dc}\n"));
}

TEST_SUITE_END();
