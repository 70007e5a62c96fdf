#pragma once
// Every connection type's set-up. A new type adds its file here.

#include <verbench/setup/transport/dc.hpp>
#include <verbench/setup/transport/raw.hpp>
#include <verbench/setup/transport/rc.hpp>
#include <verbench/setup/transport/srd.hpp>
#include <verbench/setup/transport/uc.hpp>
#include <verbench/setup/transport/ud.hpp>
#include <verbench/setup/transport/xrc.hpp>
