/* The owner's side: pool/include/weft/detail/fork.hpp and pool/src/fork_stack.cpp. */

#ifdef WITHOUT_CAPACITY_CHECK
#define has_room true
#else
#define has_room (slot < CAPACITY)
#endif

#ifdef WITHOUT_RELEASE_PUSH
#define PUSH_ORDER RELAXED
#else
#define PUSH_ORDER RELEASE
#endif

#ifdef WITHOUT_RELEASE_POP
#define POP_ORDER RELAXED
#else
#define POP_ORDER RELEASE
#endif

inline push() {
  check(fork_fits, slot < CAPACITY);
  task[subject].phase = WAITING;
  task[subject].frame_alive = true;
  pushed_since_fence[me] = pushed_since_fence[me] || slot < gate[me].bottom;
  store(SLOT(me, slot), subject, RELAXED);
  store(TOP(me), slot + 1, PUSH_ORDER)
}

inline pop() {
  slot--;
  store(TOP(me), slot, POP_ORDER)
}

#ifdef WITHOUT_LOCKED_LEAVING
#define may_leave drained(me)
#else
#define may_leave can_lock(me)
#endif

#ifdef WITHOUT_STAYING_FENCED
#define must_stay false
#else
#define must_stay membarrier_refused[me]
#endif

/* Thieves use the flag and the bit only under the lock, so what it guards here is one step. */
inline stop_fencing() {
  if
  :: d_step { may_leave && !must_stay -> memory[OWNER_FENCES(me)] = false; gate[me].fence_each_step = false }
  :: true /* it has steps left, or did not get the lock */
  fi
}

inline load_gate(wake_counts) {
  saw_request = gate[me].answer_thief;
  saw_wake = wake_counts && gate[me].wake_helper
}

inline attend(may_wake) {
  if
  :: d_step { !gate[me].fence_each_step -> load_gate(may_wake) }
  :: d_step {
      gate[me].fence_each_step ->
      if
      :: !memory[OWNER_FENCES(me)] -> store(OWNER_FENCES(me), true, RELEASE)
      :: else
      fi
    }
#ifdef WITHOUT_OWNER_FENCE
    d_step { load_gate(may_wake) }
#else
    d_step { drained(me) -> load_gate(may_wake) }
#endif
#if !defined(REFUSED) || defined(WITHOUT_STAYING_FENCED)
    stop_fencing()
#endif
  fi;
  if
  :: saw_request ->
    d_step { drained(me) -> gate[me].answer_thief = false; saw_request = false }
#ifdef WITHOUT_REQUEST_NUMBER
    d_step { store(ANSWER(me), true, RELEASE) }
#else
    echo[me] = request[me];
    d_step { store(ANSWER(me), echo[me], RELEASE); echo[me] = false }
#endif
  :: else
  fi;
  if
  :: saw_wake ->
    d_step { drained(me) -> gate[me].wake_helper = false; saw_wake = false }
    start_helper(1)
  :: else
  fi
}

/* Jumps to `wait` if the fork was stolen, and falls through if not. */
inline resolve_pop() {
  attend(false);
  if
  :: gate[me].bottom > slot ->
    if
    :: d_step { can_lock(me) && gate[me].bottom <= slot -> memory[LOCK(me)] = true; store(LOCK(me), false, RELEASE) }
    :: d_step {
        can_lock(me) && gate[me].bottom > slot ->
        memory[LOCK(me)] = true;
        slot++;
        store(TOP(me), slot, RELEASE);
        store(LOCK(me), false, RELEASE)
      }
      goto wait
    fi
  :: else
  fi
}

inline forget_stolen() {
  d_step {
    can_lock(me) ->
    check(result_is_published, memory[RESULT(subject)]);
    memory[LOCK(me)] = true;
    slot--;
    store(TOP(me), slot, RELEASE)
  }
  d_step {
    drained(me) ->
    gate[me].bottom--;
    store(LOCK(me), false, RELEASE);
    /* The frame is gone. Clearing what it held also spares Spin states that differ only there. */
    task[subject].frame_alive = false;
    task[subject].thief = 0;
    task[subject].base = 0;
    memory[RESULT(subject)] = false;
    memory[DONE(subject)] = false;
    pc++
  }
}
