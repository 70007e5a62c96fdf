#pragma once
// Thread domains, which let a provider post without locks. On mlx5 each one also has a BlueFlame
// register of its own, and two that are allocated in turn have the two registers of one UAR page.
// Stores to one page are slower if they come from several threads, or for several QPs.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include <verbench/verbs/handles.hpp>

namespace verbench::detail {

struct thread_domain {
  owned<ibv_td> td;
  owned<ibv_pd> parent;  ///< The PD for its queues, which can use the MRs of the plain PD.
};

/// Empty if the device has no thread domains, or no more of them.
inline std::optional<thread_domain> try_alloc_thread_domain(ibv_pd* pd) {
  ibv_td_init_attr plain{};
  owned<ibv_td> td(ibv_alloc_td(pd->context, &plain));
  if (!td) return std::nullopt;
  ibv_parent_domain_init_attr both{};
  both.pd = pd;
  both.td = td.get();
  owned<ibv_pd> parent(ibv_alloc_parent_domain(pd->context, &both));
  if (!parent) return std::nullopt;
  return thread_domain{std::move(td), std::move(parent)};
}

inline constexpr std::size_t domains_per_uar_page = 2;

/// One page for each QP, up to the 8 that libmlx5 spreads QPs over by default. All processes share
/// a NIC's pages, so a run takes at most 64, or one for each thread.
constexpr std::size_t uar_pages_per_thread(std::size_t threads, std::size_t qps_per_thread) {
  return std::clamp<std::size_t>(std::min(qps_per_thread, 64 / threads), 1, 8);
}

/// The thread domains of each thread, in the order in which its QPs should take them. Each thread
/// gets whole pages. If there are too few for that, each gets one domain while they last.
inline std::vector<std::vector<thread_domain>> alloc_thread_domains(ibv_pd* pd, std::size_t threads,
                                                                    std::size_t qps_per_thread) {
  std::vector<thread_domain> all;
  const std::size_t pages_wanted = threads * uar_pages_per_thread(threads, qps_per_thread);
  while (all.size() < pages_wanted * domains_per_uar_page) {
    std::optional<thread_domain> next = try_alloc_thread_domain(pd);
    if (!next) break;
    all.push_back(std::move(*next));
  }

  std::vector<std::vector<thread_domain>> shares(threads);
  const std::size_t pages = all.size() / domains_per_uar_page;
  if (pages < threads) {
    for (std::size_t i = 0; i < std::min(all.size(), threads); ++i)
      shares[i].push_back(std::move(all[i]));
    return shares;
  }
  // A thread uses the first register of each of its pages before the second of any.
  for (std::size_t in_page = 0; in_page < domains_per_uar_page; ++in_page) {
    for (std::size_t page = 0; page < pages; ++page)
      shares[page % threads].push_back(std::move(all[(page * domains_per_uar_page) + in_page]));
  }
  return shares;
}

}  // namespace verbench::detail
