// What each flag does, and what bad ones are told.

#include <filesystem>

#include "pair.hpp"

using namespace programs;

TEST_SUITE_BEGIN("flags");

TEST_CASE("the defaults are perftest's") {
  struct expected {
    const char* line;
    int size, iterations, tx_depth, inline_bytes, signal_interval;
  };
  for (const expected& want : {expected{"ib_send_lat", 2, 1000, 1, 236, 1},
                               {"ib_send_lat -c UD", 2, 1000, 1, 188, 1},
                               {"ib_write_lat", 2, 1000, 1, 220, 1},
                               {"ib_read_lat", 2, 1000, 1, 0, 1},
                               {"ib_atomic_lat", 8, 1000, 1, 0, 1},
                               {"ib_send_bw", 65536, 1000, 128, 0, 1},
                               {"ib_send_bw -c UD", 4096, 1000, 128, 0, 100},
                               {"ib_write_bw", 65536, 5000, 128, 0, 1},
                               {"ib_write_bw -s 8192", 8192, 5000, 128, 0, 100},
                               {"ib_write_bw -s 8 -n 50", 8, 50, 50, 0, 50},
                               {"ib_write_bw -s 8 -l 8", 8, 5000, 128, 0, 8},
                               {"ib_read_bw", 65536, 1000, 128, 0, 1},
                               {"ib_atomic_bw", 8, 1000, 128, 0, 100}}) {
    INFO(want.line);
    const side done = loopback(want.line);
    CHECK(done.option("sizes_bytes") == json::array({want.size}));
    CHECK(done.option("iterations") == want.iterations);
    CHECK(done.option("tx_depth") == want.tx_depth);
    CHECK(done.option("inline_bytes") == want.inline_bytes);
    CHECK(done.option("signal_interval") == want.signal_interval);
  }
  CHECK(run_and_verify({"ib_send_bw -s 8"}).server.option("rx_depth") == 512);
  CHECK(run_and_verify({"ib_send_bw -s 8 -c UC -n 2000"}).server.option("rx_depth") == 2000);
}

TEST_CASE("sizes mean what they say") {
  for (const auto& [text, bytes] : {std::pair{"4k", 4096},
                                    {"4K", 4096},
                                    {"4KiB", 4096},
                                    {"4kb", 4096},
                                    {"2M", 2 << 20},
                                    {"0x10", 16},
                                    {"010", 8},
                                    {"1G", 1 << 30}}) {
    const side done = loopback(std::string("ib_write_bw -n 1 -s ") + text);
    CHECK(done.rows()[0]["size_bytes"] == bytes);
    CHECK(done.rows()[0]["from_client"]["intact_bytes"] == bytes);
  }
}

TEST_CASE("tuning flags reach both sides, and a server's own win there") {
  const both_sides done = run_and_verify(
      {"ib_send_bw -b -s 100 -t 24 -r 11 -I 128 -l 6 -Q 3 -m 512 -x 0 -i 1 -F", "-r 40"});
  CHECK(done.client.option("rx_depth") == 12);
  CHECK(done.server.option("rx_depth") == 40);
  for (const side& end : {done.client, done.server}) {
    CHECK(end.option("tx_depth") == 24);
    CHECK(end.option("inline_bytes") == 128);
    CHECK(end.option("post_list") == 6);
    CHECK(end.option("signal_interval") == 3);
    CHECK(end.option("mtu_bytes") == 512);
    CHECK(end.report["local"]["gid_index"] == 0);
  }
  CHECK(run_and_verify({"ib_write_bw -b -s 8 -l 16 -Q 4", "-t 64"}).server.option("post_list") ==
        16);
  CHECK(run_and_verify({"ib_write_bw -b -s 8 -l 16 -Q 4", "-t 8"}).server.err ==
        has("do not suit those given here"));
  CHECK(run_and_verify({"ib_read_bw -s 8 -o 4"}).client.option("outstanding_reads") == 4);
  CHECK(run_and_verify({"ib_read_bw -s 8", "-o 2"}).client.option("outstanding_reads") == 2);
  CHECK(run_and_verify({"ib_write_bw -n 10 -R -m 1024"}).client.option("mtu_bytes") == 1024);
}

TEST_CASE("the client's test replaces the server's, with a notice that names both") {
  const both_sides done = run_and_verify({"ib_send_bw -s 64 -n 20 -c UC", "-s 128 -n 30 -c UD -b"});
  CHECK(done.server.rows()[0]["size_bytes"] == 64);
  for (const char* notice : {"(-s 64) replaces -s 128", "(-n 20) replaces -n 30",
                             "(-c UC) replaces -c UD", "(no -b) replaces -b"}) {
    CHECK(done.server.err == has(notice));
  }
}

TEST_CASE("long flags may be shortened, and the host may stand anywhere") {
  const running_pair pair({"ib_write_bw"});
  const finished client =
      run(soft() + ours("ib_write_bw --siz=32 localhost --it 7 --port " + pair.port()));
  REQUIRE(table_rows(client.out).size() == 1);
  CHECK(table_rows(client.out)[0][0] == "32");
  CHECK(table_rows(client.out)[0][1] == "7");
}

TEST_CASE("the table shows the figures of the JSON, in MiB or Gb") {
  const side mebibytes = loopback("ib_write_bw -n 200");
  const side gigabits = loopback("ib_write_bw -n 200 --report_gbits");
  const auto average = [](const side& done) {
    return done.rows()[0]["bandwidth"]["bytes_per_s"].get<double>();
  };
  CHECK(mebibytes.out == has("BW average[MiB/sec]"));
  CHECK(gigabits.out == has("BW average[Gb/sec]"));
  CHECK(std::abs(std::stod(table_rows(mebibytes.out)[0][3]) - (average(mebibytes) / (1 << 20))) <=
        0.0051);
  CHECK(std::abs(std::stod(table_rows(gigabits.out)[0][3]) - (average(gigabits) * 8 / 1e9)) <=
        0.0051);
}

TEST_CASE("send and write latency are halved, and reads and atomics are not") {
  for (const auto& [program, legs] : {std::pair{"ib_send_lat", 2},
                                      {"ib_write_lat", 2},
                                      {"ib_read_lat", 1},
                                      {"ib_atomic_lat", 1}}) {
    const json time = loopback(program).rows()[0]["latency"];
    CHECK(time["mean_us"].get<double>() * legs * time["round_trips_per_s"].get<double>() ==
          doctest::Approx(1e6));
    CHECK(time["quantity"] == (legs == 2 ? "half_round_trip" : "round_trip"));
  }
}

TEST_CASE("write latency records whether the last byte is sure to land last") {
  CHECK(loopback("ib_write_lat").option("last_byte_in_order") == true);
  CHECK(loopback("ib_write_lat", soft("--profile mlx4")).option("last_byte_in_order") == false);
  CHECK(loopback("ib_send_lat").option("last_byte_in_order").is_null());
}

TEST_CASE("a bad command line exits 2 with one line that names the flag and what would work") {
  check_refused("ib_send_lat --frobnicate", "--frobnicate", "--help");
  check_refused("ib_send_lat -2", "-2", "--help");
  check_refused("ib_send_lat -Z --strict", "-Z", "raw_ethernet_");
  check_refused("ib_send_lat --ib soft0", "--ib is ambiguous", "--ib-dev or --ib-port");
  check_refused("ib_send_lat -s", "-s needs a value", "-s BYTES");
  check_refused("ib_send_lat --all=1", "--all takes no value", "alone");
  check_refused("ib_send_lat -s 4x", "-s '4x'", "4KiB");
  check_refused("ib_send_lat -s 1.5K", "-s '1.5K'", "whole number");
  check_refused("ib_send_lat -s 0", "-s 0", "1 to 2147483647");
  check_refused("ib_send_lat -s 2G", "-s 2147483648", "1 to 2147483647");
  check_refused("ib_send_lat -s 99999999999999999G", "-s '9", "whole number");
  check_refused("ib_send_lat -n -5", "-n '-5'", "digits");
  check_refused("ib_send_lat -n 99999999999999999999", "-n '9", "digits");
  check_refused("ib_send_lat -p 65536", "-p 65536", "0 to 65535");
  check_refused("ib_send_lat -m 100 --strict", "-m 100", "256 to");
  check_refused("ib_send_lat -c RD", "-c 'RD'", "RC, UC, UD, XRC");
  check_refused("ib_send_bw -M 255:1:2", "-M '255:1:2'", "16 bytes");
  check_refused("ib_send_bw -M 192.0.2.1", "-M 192.0.2.1", "not a multicast group");
  check_refused("ib_send_bw --pin_cores 3-1", "--pin_cores '3-1'", "0-3,8");
  check_refused("ib_send_bw --flow_label 1,0x100000", "--flow_label", "1048575");
  check_refused("ib_send_bw --rate_limit nan", "--rate_limit 'nan'", "2.5");
  check_refused("ib_send_bw --rate_limit 3 --rate_limit_type HW", "--rate_limit 3", "2.5, 5, 10");
  check_refused("ib_send_bw -W ../../fw_ver", "-W", "counters/NAME");
  check_refused("ib_send_bw --bind_source_ip node2", "'node2'", "192.0.2.1");
  check_refused("ib_send_bw --output=speed", "--output 'speed'", "message_rate");
  check_refused("ib_send_bw --out_json_file /no/such/x", "--out_json", "writable");
  check_refused("ib_atomic_bw -A ADD", "-A 'ADD'", "FETCH_AND_ADD");
  CHECK(run(soft() + ours("ib_send_bw --loopback --mmap /no/a`b")).err == has("--mmap '/no/a`b'"));
  check_refused("ib_send_lat one two", "'one' and 'two'", "name one");
  check_refused("ib_send_lat --json /no/such/folder/x.json", "--json", "writable");
}

TEST_CASE("an illegal combination exits 2 before anything is opened") {
  check_refused("ib_write_bw -c UD", "-c UD", "use RC");
  check_refused("ib_read_lat -c UC", "-c UC", "use RC");
  check_refused("ib_send_bw -c UC -R", "-c UC with -R", "use RC");
  check_refused("ib_atomic_bw -s 16", "-s 16", "-s 8");
  check_refused("ib_send_lat -b --strict", "-b", "bandwidth tests");
  check_refused("ib_send_lat -l 2 --strict", "-l", "bandwidth tests");
  check_refused("ib_send_bw -c XRC -R", "-c XRC with -R", "use RC");
  check_refused("ib_send_bw -U --strict", "-U", "latency tests");
  check_refused("ib_send_lat -H -D 1 --strict", "-H", "-D");
  check_refused("ib_send_lat -U -n 20000000", "-n", "16777216");
  check_refused("ib_write_lat -e --strict", "-e", "--write_with_imm");
  check_refused("ib_send_bw -X 1 --strict", "-X", "needs -e");
  check_refused("ib_send_bw -D 4 -f 2", "-f 2", "0 to 1");
  check_refused("ib_send_bw -g -q 2", "-g", "-q");
  check_refused("ib_send_bw -O -R", "-O", "-R");
  check_refused("ib_send_bw -c UD -u 10 --strict", "-u", "RC, XRC and DC");
  check_refused("ib_send_bw --burst_size 4 --strict", "--burst_size", "--rate_limit");
  check_refused("ib_send_bw --report-both --strict", "--report-both", "-b");
  check_refused("ib_send_bw --connectionless", "--connectionless", "-g");
  check_refused("ib_send_bw --output=latency", "--output", "bandwidth or message_rate");
  check_refused("ib_send_bw --run_infinitely -a --strict", "--run_infinitely", "-a");
  check_refused("ib_read_bw --write_with_imm --strict", "--write_with_imm", "ib_write_bw");
  check_refused("ib_read_bw -I 64 --strict", "-I", "sends and writes");
  check_refused("ib_write_bw -o 4 --strict", "-o", "ib_read_*, ib_atomic_* and verbench mix");
  check_refused("ib_write_bw -r 64 --strict", "-r", "sends");
  check_refused("ib_write_bw -A CMP_AND_SWAP --strict", "-A", "ib_atomic_bw");
  check_refused("ib_write_bw -l 6 -Q 4", "-l 6", "-Q 4");
  check_refused("ib_write_bw -l 64 -t 32", "-l 64", "-t 64");
  check_refused("ib_write_bw --loopback host", "--loopback", "one or the other");
}

TEST_CASE("a flag that says what is true anyway is allowed, and so is -a with -D") {
  CHECK(loopback("ib_read_lat -q 1 -l 1 -Q 1 -r 1 -I 0 --report_gbits -N --strict").rows().size() ==
        1);
  CHECK(loopback("ib_send_bw -n 5 -c UD -u 14 --retry_count 7 -w 0 --strict").rows().size() == 1);
  CHECK(loopback("raw_ethernet_bw -n 5 -c RawEth").rows().size() == 1);
  const side timed = loopback("ib_atomic_lat -a -D 1");
  CHECK(timed.option("duration_s") == 1);
  CHECK(timed.rows().size() == 1);
}

TEST_CASE("a prefix that the first release took keeps its meaning beside newer flags") {
  const side done = loopback("ib_write_bw -n 8 --post 4 --pe --peer_m host --posti wr");
  CHECK(done.option("post_list") == 4);
  CHECK(done.option("posting") == "ibv_wr");
}

TEST_CASE("flags for vendors' hardware are refused by name with 77") {
  for (const std::string& flag :
       words("--use_musa=0 --use_musa_bus_id=0 --use_musa_dmabuf --use_musa_pcie_mapping "
             "--use_neuron=0 --use_neuron_dmabuf --use_hl=0 --use_mlu=0 "
             "--use_mlu_dmabuf --use_opencl=0 --opencl_platform_id=0 --gpu_touch=once "
             "--use_ib_dm_dmabuf=x "
             "--use-null-mr --aes_xts "
             "--encrypt_on_tx --sig_before "
             "--kek_path=x --credentials_path=x "
             "--data_enc_key_app_path=x --sig_offload --use_ooo "
             "--congest_type=DIP --no_lock --ph=1 --tph_mem=vm --cpu_id=0 --use_rss")) {
    check_refused("ib_write_bw " + flag, flag.substr(0, flag.find('=')) + " is not in verbench",
                  "perftest", 77, {});
  }
}

TEST_CASE("DC and SRD exit 77 on another vendor's device, and refuse what they cannot do") {
  check_refused("ib_write_bw -c DC --loopback", "soft0 has no DC queue pairs", "ConnectX", 77);
  check_refused("ib_write_bw -c SRD --loopback", "soft0 has no SRD queue pairs", "EFA", 77);
  const both_sides done = run_pair({"ib_send_lat -c DC"});
  CHECK(done.client.exit_code == 77);
  CHECK(done.server.exit_code == 77);

  check_refused("ib_send_bw -c DC --use_old_post_send", "--use_old_post_send", "ibv_wr_*");
  check_refused("ib_read_bw -c SRD --posting post_send", "--posting post_send", "ibv_wr_*");
  check_refused("ib_atomic_bw -c SRD", "-c SRD", "no atomics");
  check_refused("ib_send_bw -c SRD -R", "-R", "no rdma_cm");
  check_refused("ib_send_bw -c DC -R", "-R", "rdma_cm cannot connect");
  check_refused("ib_send_bw -c DC --log_dci_streams 1 --log_active_dci_streams 2",
                "--log_active_dci_streams 2", "0 to 1");
  check_refused("ib_write_bw -c SRD --unsolicited_write", "--unsolicited_write", "with immediate");
  check_refused("ib_write_bw --write_with_imm --unsolicited_write", "--unsolicited_write", "SRD");
}

TEST_CASE("-m and -o are lowered with a notice, as perftest lowers them") {
  const side done = loopback("ib_read_bw -n 5 -m 1500 -o 32");
  CHECK(done.option("mtu_bytes") == 1024);
  CHECK(done.option("outstanding_reads") == 16);
  CHECK(done.err == has("-m 1500 becomes 1024"));
  CHECK(done.err == has("-o 32 becomes 16"));
}

TEST_CASE("an explicit value that the device cannot take is refused with the maximum") {
  check_refused("ib_send_bw --loopback -c UD -s 5000", "-s 5000", "at most 4096");
  check_refused("ib_send_lat --loopback -x 3", "-x 3", "use 0");
  check_refused("ib_write_bw --loopback -q 16384 -t 1000 -s 8", "-t 1000", "at most 255");
}

TEST_CASE("help and version exit 0, and the help names the program's own flags") {
  const finished help = run(ours("ib_read_bw --help"));
  CHECK(help.exit_code == 0);
  CHECK_FALSE(contains(help.out, "--atomic_type"));
  for (const std::string& flag :
       words("-d, -i, -p, -x, -c, -s, -a, -n, -D, -m, -q, -t, -l, -Q, -o, -b, -R, -F, "
             "--use_old_post_send --report_gbits --json --loopback")) {
    CHECK(help.out == has(flag));
  }
  CHECK(run(ours("ib_read_bw -V")).out == has(PROJECT_VERSION));
  CHECK(run(ours("verbench --version")).out == has(PROJECT_VERSION));
  CHECK(run(ours("verbench soft --help")).out == has("--profile"));
  CHECK(run(ours("verbench frobnicate")).exit_code == 2);
  CHECK(run(ours("verbench soft")).exit_code == 2);
  CHECK(run(ours("verbench soft -- /no/such/program")).err == has("cannot run '/no/such/program'"));
}

TEST_CASE("each program's help shows only the choices and defaults that apply to it") {
  const auto line_of = [](const std::string& program, const std::string& flag) {
    for (const std::string& line : lines(run(ours(program + " --help")).out)) {
      if (line.find(flag + ' ') == 6) return line;
    }
    return std::string();
  };
  CHECK(line_of("ib_read_lat", "--connection") == has(" RC|XRC|DC|SRD "));
  CHECK(line_of("ib_send_lat", "--connection") == has(" RC|UC|UD|XRC|DC|SRD "));
  CHECK(line_of("ib_write_bw", "--iters") == has("(default: 5000)"));
  CHECK(line_of("ib_write_lat", "--iters") == has("(default: 1000)"));
  CHECK(line_of("ib_write_lat", "--output") == has("--output latency "));
  CHECK(line_of("ib_write_bw", "--rx-depth") == has("--write_with_imm"));
  CHECK(line_of("ib_read_bw", "--rx-depth").empty());
  CHECK(line_of("ib_atomic_bw", "--all").empty());
  CHECK(line_of("ib_write_bw", "--mcg").empty());
  CHECK(line_of("raw_ethernet_bw", "--retry_count").empty());
}

TEST_CASE("--json follows a link and leaves no draft behind") {
  const scratch_folder folder;
  std::filesystem::create_symlink(folder / "real.json", folder / "link.json");
  CHECK(run({"touch", folder / "real.json"}).exit_code == 0);
  CHECK(run(ours("ib_send_lat -d soft0 --loopback --json " + folder / "link.json")).exit_code == 0);
  CHECK(read_json(folder / "real.json")["schema"] == 1);
  CHECK(run({"ls", folder / ""}).out == "link.json\nreal.json\n");
  CHECK(run(ours("ib_send_lat -d soft0 --loopback --json /dev/stdout")).out ==
        has("\"schema\": 1"));
}

TEST_SUITE_END();
