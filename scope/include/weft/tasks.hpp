#pragma once

// Runtimes, scopes, pausing and cancellation: all of weft but the algorithms, supervision and Asio.

#include <weft/bind_context.hpp>
#include <weft/cancel.hpp>
#include <weft/channel.hpp>
#include <weft/combinators.hpp>
#include <weft/compute.hpp>
#include <weft/event.hpp>
#include <weft/join.hpp>
#include <weft/mutex.hpp>
#include <weft/pipeline.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>
#include <weft/select.hpp>
#include <weft/semaphore.hpp>
#include <weft/simulate.hpp>
#include <weft/task_local.hpp>
