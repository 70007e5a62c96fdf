// What the flags and the methods do to the calls that reach MPI.

#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <set>

#include <fmt/format.h>

#include "mpi/benchmarks/rig.hpp"

namespace mpi_tests {
namespace {

template <class Field>
std::vector<Field> each_of(const std::vector<logged_call>& calls, Field logged_call::* field) {
  std::vector<Field> values;
  values.reserve(calls.size());
  for (const logged_call& call : calls) values.push_back(call.*field);
  return values;
}

template <class Field>
std::set<Field> distinct(const std::vector<logged_call>& calls, Field logged_call::* field) {
  const std::vector<Field> values = each_of(calls, field);
  return {values.begin(), values.end()};
}

/// The names of rank 0's calls, each followed by a space.
std::string sequence_of(const observed& ran) {
  std::string names;
  for (const logged_call& call : ran.calls(0)) names += call.name + ' ';
  return names;
}

/// The words of the last line that has any.
std::vector<std::string> last_row(const std::string& out) {
  std::vector<std::string> rows = lines(out);
  std::erase_if(rows,
                [](const std::string& line) { return line.empty() || line.starts_with('#'); });
  return words(rows.at(rows.size() - 1));
}

constexpr std::string_view one_imb_size =
    "-msglog 4:4 -zero_size off -iter_policy off -warm_up off";

}  // namespace

TEST_SUITE("effects") {
  TEST_CASE("whatever times MPI runs at MPI_THREAD_SINGLE, where MPI takes no locks") {
    for (const launcher& mpi : launchers()) {
      for (const char* line : {"osu_latency -m 8:8 -i 1 -x 0",
                               "IMB-MPI1 PingPong -msglog 0 -iter 1", "why -d soft0 -n 5 -s 4K"}) {
        const scratch_folder logs;
        const finished ran = run_job(spied(mpi, 2, line, "SPY_LOG=" + logs / "calls"));
        INFO(mpi.name, ": ", std::string(line), "\n", ran.out, ran.err);
        CHECK(ran.out == has(line[0] == 'w' ? "\n MPI " : "#"));
        CHECK(contents_of(logs / "calls.level.0") == "single");
        CHECK(contents_of(logs / "calls.level.1") == "single");
      }
    }
  }

  TEST_CASE("-m, -i, -x and -T choose the messages of a ping-pong") {
    for (const launcher& mpi : some_launchers()) {
      const observed ran(mpi, 2, "osu_latency -m 1:16 -i 7 -x 3 -T mpi_int -z");
      // One more iteration leads into the timed ones.
      CHECK(ran.count(0, "Send") == 3 * (3 + 1 + 7));
      CHECK(distinct(ran.calls(1, "Send"), &logged_call::count) == std::set{1, 2, 4});
      CHECK(distinct(ran.calls(1, "Send"), &logged_call::type) == std::set<std::string>{"MPI_INT"});
      const std::vector<std::string> row = last_row(ran.out);
      REQUIRE(row.size() == 5);
      CHECK(std::stod(row[2]) > 0);
      CHECK(std::stod(row[2]) <= std::stod(row[4]));
    }
  }

  TEST_CASE("a ping-pong reports half of the round trip, in microseconds") {
    const auto began = std::chrono::steady_clock::now();
    const finished ran = run_job(spied(launchers().back(), 2, "osu_latency -m 1:1 -i 8 -x 0",
                                       "SPY_FAULT=delay SPY_CALL=Send"));
    const std::chrono::duration<double, std::micro> whole =
        std::chrono::steady_clock::now() - began;
    // Both bounds hold however busy the machine is.
    const double us = std::stod(last_row(ran.out).at(1));
    CHECK(us > 45'000);
    CHECK(us * 2 * 8 < whole.count());
  }

  TEST_CASE("-W, -b, -p and -V shape a stream") {
    for (const launcher& mpi : some_launchers()) {
      const observed single(mpi, 2, "osu_bw -m 8:8 -i 2 -x 0 -W 5");
      CHECK(single.count(0, "Isend") == 3 * 5);
      CHECK(single.count(1, "Send") == 3);
      CHECK(distinct(single.calls(0, "Isend"), &logged_call::address).size() == 1);

      const observed both(mpi, 2, "osu_bibw osu_bw_persistent -m 8:8 -i 2 -x 0 -W 5 -b multiple");
      CHECK(distinct(both.calls(1, "Isend"), &logged_call::address).size() == 5);
      CHECK(both.count(0, "Send_init") == 5);
      CHECK(both.count(0, "Startall") == 3);

      const observed pairs(mpi, 4, "osu_mbw_mr -m 8:8 -i 1 -x 0 -p 1 -V");
      CHECK(each_of(pairs.calls(0, "Isend"), &logged_call::peer) == std::vector<long>(255, 1));
      CHECK(pairs.count(1, "Isend") == 0);
    }
  }

  TEST_CASE("osu_latency_mp forks the children of -t, and they end with it") {
    const scratch_folder logs;
    process job(spied(launchers().back(), 2, "osu_latency_mp -t 3:1 --timeout 0",
                      "SPY_FAULT=stall SPY_CALL=Barrier SPY_LOG=" + logs / "calls"));
    REQUIRE(eventually([&] { return names_in(logs / "").size() == 2; }, 120s));
    const std::vector<std::string> ranks_and_children = ranks_under(job);
    CHECK(ranks_and_children.size() == 2 + 3 + 1);
    job.signal(SIGTERM);
    job.wait();
    CHECK(eventually([&] { return std::ranges::all_of(ranks_and_children, has_ended); }));
  }

  TEST_CASE("-w and -s choose the window and the synchronisation") {
    struct choice {
      std::string flags;
      std::string calls;
    };
    const std::vector<choice> choices{
        {"-w create", "Win_create Barrier"},
        {"-w dynamic -s lock", "Win_attach Barrier"},
        {"", "Put Win_flush Put Win_flush "},
        {"-s flush_local", "Put Win_flush_local Put Win_flush_local "},
        {"-s lock", "Put Win_unlock Put Win_unlock "},
        {"-s lock_all", "Put Win_unlock_all Put Win_unlock_all "},
        {"-s fence", "Put Win_fence Win_fence Put Win_fence Win_fence "},
        {"-s pscw", "Put Win_complete Put Win_complete "},
    };
    for (const launcher& mpi : some_launchers()) {
      for (const auto& [flags, calls] : choices) {
        const observed ran(mpi, 2, "osu_put_latency -m 8:8 -i 2 -x 0 " + flags);
        CHECK(sequence_of(ran) == has(calls));
        const bool in_turns = flags == "-s fence" || flags == "-s pscw";
        CHECK(ran.count(1, "Put") == (in_turns ? 2 : 0));
      }
      const observed window(mpi, 2, "osu_put_bw -m 8:8 -i 1 -x 0 -W 3");
      CHECK(each_of(window.calls(0, "Put"), &logged_call::peer) == std::vector<long>{0, 8, 16});
      CHECK(window.count(0, "Win_flush") == 1);
    }
  }

  TEST_CASE("-k, -l, -t and -N reach the collectives") {
    const scratch_folder folder;
    std::ofstream(folder / "graph") << "# Source, destination\n0, 1\n0, 2\n0 3\n2, 1\n";
    for (const launcher& mpi : some_launchers()) {
      const observed ran(mpi, 4,
                         "osu_bcast osu_allreduce osu_ialltoall osu_neighbor_allgather -m 8:8 -i 5 "
                         "-x 0 -k rotate -l -t 3 -N cart:2:1");
      CHECK(each_of(ran.calls(0, "Bcast"), &logged_call::peer) == std::vector<long>{0, 1, 2, 3, 0});
      CHECK(ran.calls(0, "Allreduce").at(0).address == "in_place");
      CHECK(sequence_of(ran) ==
            has("Barrier Ialltoall Wait Barrier Ialltoall Test Test Test Wait"));
      CHECK(ran.calls(0, "Neighbor_allgather").at(0).peer == 3);

      const observed other(mpi, 4,
                           "osu_bcast osu_allreduce osu_neighbor_allgather osu_ineighbor_alltoallv "
                           "-m 8:8 -i 2 -x 0 -c -k fixed:2 -N graph:" +
                               folder / "graph");
      CHECK(distinct(other.calls(0, "Bcast"), &logged_call::peer) == std::set<long>{2});
      CHECK(other.calls(0, "Allreduce").at(0).address != "in_place");
      CHECK(other.calls(1, "Neighbor_allgather").at(0).peer == 0);
      CHECK(other.calls(2, "Neighbor_allgather").at(0).peer == 1);
    }
  }

  TEST_CASE("Intel's flags reach the transfers and the collectives") {
    for (const launcher& mpi : some_launchers()) {
      const observed usual(mpi, 2, fmt::format("IMB-MPI1 Bcast PingPong -iter 3 {}", one_imb_size));
      CHECK(sequence_of(usual) == has("Barrier Bcast Barrier Bcast Barrier Bcast "));
      CHECK(distinct(usual.calls(0, "Bcast"), &logged_call::peer) == std::set<long>{0});
      CHECK(distinct(usual.calls(0, "Send"), &logged_call::address).size() == 1);
      CHECK(usual.count(0, "Recv_from_any") == 0);

      const observed ran(
          mpi, 2,
          fmt::format("IMB-MPI1 Bcast Allreduce PingPongAnySource Uniband -iter 3 {} "
                      "-sync off -root_shift on -off_cache 1,128 -window_size 7 "
                      "-data_type double -red_data_type int",
                      one_imb_size));
      CHECK(sequence_of(ran) == has("Barrier Bcast Bcast Bcast "));
      CHECK(each_of(ran.calls(0, "Bcast"), &logged_call::peer) == std::vector<long>{0, 1, 0});
      CHECK(ran.calls(0, "Bcast").at(0).type == "MPI_DOUBLE");
      CHECK(ran.calls(0, "Allreduce").at(0).type == "MPI_INT");
      CHECK(ran.count(0, "Recv_from_any") == 4);
      CHECK(ran.count(0, "Isend") == 4 * 7);
      const std::vector<logged_call> sends = ran.calls(0, "Send");
      CHECK(std::stoull(sends.at(1).address, nullptr, 16) -
                std::stoull(sends.at(0).address, nullptr, 16) ==
            256);
    }
  }

  TEST_CASE("-map and -multi choose who works") {
    for (const launcher& mpi : some_launchers()) {
      const observed mapped(mpi, 4,
                            fmt::format("IMB-MPI1 PingPong -iter 1 -map 2x2 {}", one_imb_size));
      CHECK(mapped.count(1, "Send") == 0);
      CHECK(mapped.count(2, "Send") == 2);
      const observed all(mpi, 4,
                         fmt::format("IMB-MPI1 PingPong -iter 1 -multi 1 {}", one_imb_size));
      CHECK(all.count(3, "Send") == 2);
      CHECK(last_row(all.out).at(0) == "1");
    }
  }

  TEST_CASE("an aggregate run completes once, and the other kind each time") {
    const scratch_folder folder;
    for (const launcher& mpi : some_launchers()) {
      const observed puts(mpi, 2, fmt::format("IMB-RMA Unidir_put -iter 3,1,2 {}", one_imb_size));
      CHECK(sequence_of(puts) == has("Barrier Put Put Put Win_flush Test"));
      CHECK(sequence_of(puts) == has("Barrier Put Win_flush Put Win_flush Test"));

      const observed writes(
          mpi, 2,
          "IMB-IO P_Write_Expl -iter 2 -iter_policy off -msglog 4:4 -zero_size off "
          "-npmin 2 -folder " +
              folder / "");
      CHECK(sequence_of(writes) == has("File_write_at File_write_at File_sync Test"));
      CHECK(sequence_of(writes) == has("File_write_at File_sync File_write_at File_sync Test"));
      CHECK(distinct(writes.calls(1, "File_write_at"), &logged_call::count) == std::set{8});
      CHECK(distinct(writes.calls(1, "File_write_at"), &logged_call::peer) ==
            std::set<long>{16, 24});
    }
  }

  TEST_CASE("-time cuts the repetitions") {
    const finished ran = run_job(spied(launchers().back(), 2,
                                       "IMB-MPI1 PingPong -msglog 0:0 -zero_size off -time 0.35",
                                       "SPY_FAULT=delay SPY_CALL=Send"));
    CHECK(ran.exit_code == 0);
    CHECK(std::stoi(last_row(ran.out).at(1)) <= 6);
  }
}

}  // namespace mpi_tests
