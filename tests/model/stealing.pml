/* The stealing protocol: one thread from outside the pool and two helpers. See docs/stealing.md.
 *
 * An inline follows the C++ function of its name, one step for each access to shared memory. Time is left out: a
 * thief may lose patience, and a helper retire, at any moment, and an owner may stop fencing at any fenced step.
 *
 * Define a workload, and optionally
 *   REFUSED     membarrier is refused from the start,
 *   REVOKED     it is refused after the stacks were made,
 *   WITHOUT_*   one safeguard is taken out, to show that the model notices.
 */

#define CAPACITY 2 /* fork_stack::capacity */
#define SEATS 2    /* for helpers */

#include "properties.pml"
#include "workloads.pml"
#include "memory.pml"

/* `gate` is only changed by read-modify-writes, so it bypasses the buffers. */
typedef gate_word {
  unsigned bottom : 2;
  bool wake_helper = true;
  bool answer_thief;
#ifdef REFUSED
  bool fence_each_step = true
#else
  bool fence_each_step
#endif
}
gate_word gate[THREADS];

/* Used only under the lock. */
#ifdef REFUSED
bool membarrier_refused[THREADS] = true;
#else
bool membarrier_refused[THREADS];
#endif

/* Request numbers never repeat and are only compared, so a copy of one is a bit: whether a thief still awaits it. */
bool request[THREADS];
bool echo[THREADS]; /* the owner's copy, between its load and its store */

byte helpers, searching; /* the census */
byte enqueued;           /* helpers that oneTBB has yet to start */
byte queued_job;

#define NONE 0 /* no task, since the root is never forked */

#define WAITING 1
#define RUNNING 2
#define ENDED 3
#define FROM_POOL 255
typedef task_state {
  unsigned phase : 2; /* zero until it is forked or queued */
  bool frame_alive;
  bool stolen;
  unsigned thief : 2; /* this and `base` are theft::descendants */
  unsigned base : 2;
  byte caller /* the JOIN in `script` that ran it, or FROM_POOL */
}
task_state task[TASKS];

/* Whether the claimed slot was written after the thief last synchronised with the owner. */
bool pushed_since_fence[THREADS];

#define offers(t, lowest) (gate[t].bottom >= (lowest) && gate[t].bottom < memory[TOP(t)])
#define can_lock(t) (drained(me) && !memory[LOCK(t)])
#define needs_attention \
  (gate[me].bottom > slot || gate[me].wake_helper || gate[me].answer_thief || gate[me].fence_each_step)
#define here script[pc]
#define subject operand(here)
#define current (pc / ROW)

#include "helpers.pml"
#include "owner.pml"
#include "thief.pml"

inline begin(f, from) {
  check(runs_once, task[f].phase == WAITING);
  task[f].phase = RUNNING;
  task[f].caller = from;
  pc = f * ROW
}

/* Promela has no recursion, so a thread interprets `script` and each task remembers where to return. */
active [THREADS] proctype thread() {
  byte me = _pid - THREADS;
  byte pc = (me == 0 -> 0 : FROM_POOL);
  byte slot;   /* the next free one, or the one being pushed or popped */
  byte victim;
  byte loot;
  bool saw_request, saw_wake, armed_another;

  if
  :: me == 0 -> goto interpret
  :: else
  fi;

end_retired:
  atomic { enqueued > 0 -> enqueued-- }

search: /* pool::helper::work */
  if
  :: d_step {
      drained(me) && queued_job != NONE ->
      loot = queued_job;
      queued_job = NONE
    }
    searching--;
    hand_over_search();
    d_step { begin(loot, FROM_POOL); loot = NONE }
    goto interpret
  :: d_step { can_lock((me + 1) % THREADS) && offers((me + 1) % THREADS, 0) -> lock_victim((me + 1) % THREADS) }
    goto steal_from_victim
  :: d_step { can_lock((me + 2) % THREADS) && offers((me + 2) % THREADS, 0) -> lock_victim((me + 2) % THREADS) }
    goto steal_from_victim
  :: d_step { drained(me) -> helpers--; searching-- }
    hand_over_search();
    goto end_retired
  fi;

wait: /* outlast_thief. Its sleeps are timed, so it always looks again. */
  if
  :: memory[DONE(subject)] ->
    forget_stolen();
    goto interpret
  :: else ->
    if
    :: memory[DONE(subject)] -> goto wait
#ifdef LEAPFROG /* elsewhere it multiplies the states, and the thief has nothing for the waiter */
    :: d_step { drained(me) && !gate[task[subject].thief].answer_thief -> show_hunger(task[subject].thief) }
      goto wait
#endif
    :: d_step {
        can_lock(task[subject].thief) && offers(task[subject].thief, task[subject].base) ->
        lock_victim(task[subject].thief)
      }
    fi
  fi;

steal_from_victim:
  steal();
  if
  :: atomic { loot == NONE -> goto resume }
  :: loot != NONE && pc == FROM_POOL -> start_helper(1); start_helper(2)
  :: else
  fi;
  d_step { begin(loot, pc); loot = NONE }

interpret:
  if
  :: d_step { operation(here) == operation(FORK(0)) && !has_room -> task[subject].phase = ENDED; pc++ }
  :: d_step { operation(here) == operation(FORK(0)) && has_room -> push() }
    if
    :: needs_attention -> attend(true)
    :: else
    fi;
    d_step { slot++; pc++ }
  :: d_step { operation(here) == operation(JOIN(0)) && !task[subject].frame_alive -> pc++ } /* it was refused */
  :: d_step { operation(here) == operation(JOIN(0)) && task[subject].frame_alive -> pop() }
    if
    :: needs_attention -> resolve_pop()
    :: else
    fi;
    d_step { loot = subject; begin(loot, pc); loot = NONE }
  :: d_step { operation(here) == operation(AWAIT(0)) && task[subject].phase >= RUNNING -> pc++ }
  :: d_step {
      operation(here) == operation(SPAWN(0)) && drained(me) ->
      task[subject].phase = WAITING;
      queued_job = subject;
      pc++
    }
    start_helper(1)
  :: here == END && current == 0 -> goto finished
  :: d_step { here == END && current != 0 && !task[current].stolen -> end_task() }
    if
    :: pc == FROM_POOL -> goto leave_task
    :: d_step { pc != FROM_POOL -> task[subject].frame_alive = false; pc++ }
    fi
  :: here == END && task[current].stolen ->
    finish_theft();
    goto leave_task
  fi;
  goto interpret;

leave_task:
  if
  :: d_step { pc == FROM_POOL && drained(me) -> searching++ }
    goto search
  :: pc != FROM_POOL -> goto wait
  fi;

resume:
  if
  :: atomic { pc == FROM_POOL -> goto search }
  :: atomic { pc != FROM_POOL -> goto wait }
  fi;

finished:
  task[0].phase = ENDED
}

/* Judges each state in which nothing else can move. */
active proctype judge() {
  timeout;
  d_step {
    for (i : 0 .. USED_TASKS - 1) {
      check(no_lost_wake_up, task[i].phase != WAITING)
    }
    for (i : 0 .. USED_TASKS - 1) {
      check(all_work_ends, task[i].phase == ENDED)
    }
    for (i : 0 .. THREADS - 1) {
      check(all_work_ends, memory[TOP(i)] == 0 && gate[i].bottom == 0 && !memory[LOCK(i)])
    }
    check(all_work_ends, helpers == 0 && searching == 0)
  }
}
