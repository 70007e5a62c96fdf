#pragma once
// Everything in the library that is the same for every variant. A program that defines
// VERBENCH_SEPARATE_PROTOCOL includes this in exactly one source file, or links libverbench.

#include <verbench/session/any_peer_definitions.hpp>
#include <verbench/session/entry_definitions.hpp>
#include <verbench/session/user_qp_run.hpp>
