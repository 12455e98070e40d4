#pragma once

// Fork-join and every parallel algorithm. They work in any task and on any plain thread, with no set-up.

#include <weft/join.hpp>
#include <weft/parallel_find.hpp>
#include <weft/parallel_for.hpp>
#include <weft/parallel_for_each.hpp>
#include <weft/parallel_reduce.hpp>
#include <weft/parallel_scan.hpp>
#include <weft/parallel_sort.hpp>
#include <weft/scratch.hpp>
