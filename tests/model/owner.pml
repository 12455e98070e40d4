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

inline load_gate(wake_counts) {
  saw_request = gate[me].answer_thief;
  saw_wake = wake_counts && gate[me].wake_helper
}

inline attend(may_wake) {
  if
  :: d_step { !gate[me].always_fence -> load_gate(may_wake) }
  :: d_step {
      gate[me].always_fence ->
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
