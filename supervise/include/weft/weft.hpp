#pragma once

// All of weft but Asio, which is in <weft/asio.hpp>.

#include <weft/actor.hpp>
#include <weft/algorithms.hpp>
#include <weft/retry.hpp>
#include <weft/shared.hpp>
#include <weft/stop.hpp>
#include <weft/supervisor.hpp>
#include <weft/tasks.hpp>
#include <weft/work_group.hpp>
