"""Why rows miss their targets. The page shows a row's reason only while it misses one."""

import re

_REASONS = {
    r"sync/tree\..*":
        "A node is one addition, so the row compares a fork with a call. A fork is about 50 instructions with no "
        "atomic operation, while g++ unrolls the serial recursion into itself. The fork's two cancellation points are "
        "a tenth of its time, so it would miss the target without them too.",
    r"sync/queens":
        "Two cores allow 2x, and separate runs give 1.8 to 2.0x. No peer comes closer.",
    r"sync/axpy\.(medium|10k.*)":
        "The whole loop is a few microseconds. OpenMP hands each spinning thread a fixed half, while a thief must find "
        "and claim its half, and starts 1 to 2.5 µs into the loop.",
    r"sync/axpy\.large":
        "All three libraries wait for memory here, and each varies about twofold between runs. They were level over "
        "eleven interleaved runs.",
    r"sync/burst.*":
        "The time above 200 µs is the waking of a sleeping worker, which varies widely in a virtual machine. OpenMP's "
        "workers spin for much longer, and weft's use no CPU when idle.",
    r"sync/tiny_tasks":
        "The thread that spawns writes five cache lines for each task, and another core reads them, so the time "
        "follows the latency between cores. OpenMP instead runs tasks on the spawner once its queue is long, which "
        "idles the other threads if one of those is slow.",
    r"sync/tiny_tasks\.linear_time":
        "The two sizes run in separate processes, and each follows the latency between cores at that moment, which "
        "varies severalfold in a virtual machine.",
    r"sync/tiny_tasks\.few.*":
        "Each task has a handle and a place in the cancel tree, and so does the scope. Keeping those safe across "
        "threads takes about six atomic operations for each task, which are half of the time.",
    r"pausing/(stream|round_trip)(@no)?":
        "Each operation takes the channel's lock, one atomic exchange, and asks oneTBB whether it is inside one of its "
        "bodies. Those are two thirds of the time.",
    r"pausing/spawn_join(@no)?":
        "What is left is two switches and four atomic operations. Tokio's time varies by a third between runs.",
    r"pausing/echo\..*":
        "Both make the same system calls, which take over three quarters of the time. weft adds two switches to each "
        "operation, and with many connections a TLB miss on each task's stack. Its process also has a second thread, "
        "so glibc and the kernel take locks; one idle thread slows the peer by 3 to 4%.",
    r"pausing/many_to_many@[28]":
        "Every operation moves the channel's cache lines between cores. weft also hands each value to the longest "
        "waiter, to be fair, which costs a wake on the other thread where Boost.Fiber lets whoever is running take it.",
    r"pausing/mutex\.contended@2":
        "The lock passes to its longest waiter, to be fair, which is often a wake on the other core. So the time "
        "follows the latency between cores, which varies severalfold in a virtual machine.",
    r"pausing/sleepers":
        "This is a first burst, and over half of it is the kernel giving each task a guard, a page and a page table. "
        "Boost.Fiber's default stacks come from `malloc`, with no guard.",
    r"pausing/park_cancel\.linear_time":
        "The time is mostly the kernel's page faults, which vary about twofold between repetitions at this size.",
    r"pausing/pipeline\.light":
        "A fiber thread does no pool work, so each item crosses to another core and back, for a stage of only 100 ns. "
        "oneTBB carries an item through all stages on one thread.",
    r"pausing/pipeline\.light@no":
        "Each item is a task, and each sync stage moves to the thread's own stack and back. With a stage of only "
        "100 ns, that is most of the time.",
    r"supervision/crash":
        "A crash is a C++ throw, which alone takes longer than the target allows: `retry` with one failure is little "
        "else. Erlang/OTP is this quick only while it logs nothing and remembers few restarts.",
    r"supervision/crash\.storm":
        "Most of weft's time is the one C++ throw of the crash.",
    r"supervision/one_for_all":
        "Children stop and start one at a time and are spread over the threads, so each one on another thread costs "
        "two round trips between cores, on top of the time at `no`.",
    r"supervision/one_for_all@no":
        "Each child is stopped by a throw, which runs its destructors. The C++ unwinder takes two thirds of the time.",
    r"supervision/start_stop":
        "Each child needs a guarded stack, and mapping, touching and freeing those is over half of the time at `no`. "
        "At `yes`, each child on another thread adds two round trips between cores.",
}


def explanation(row_name):
    return next((text for pattern, text in _REASONS.items() if re.fullmatch(pattern, row_name)), "Not explained.")
