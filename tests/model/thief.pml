/* The thief's side: pool/src/fork_stack.cpp. */

inline lock_victim(whose) {
  victim = whose;
  memory[LOCK(victim)] = true
}

inline unlock_victim() {
  store(LOCK(victim), false, RELEASE);
  pushed_since_fence[victim] = false;
  victim = 0
}

inline show_hunger(whose) {
  gate[whose].answer_thief = true
}

/* The number is never awaited again, so every copy of it turns stale. */
inline end_request() {
  request[victim] = false;
  pushed_since_fence[victim] = false;
#ifndef WITHOUT_REQUEST_NUMBER
  echo[victim] = false;
  memory[ANSWER(victim)] = false;
  for (i : 0 .. BUFFER - 1) {
    if
    :: buffer[victim].entry[i].where == ANSWER(victim) -> buffer[victim].entry[i].value = false
    :: else
    fi
  }
  skip
#endif
}

/* Jumps to `withdraw` if there is neither an answer nor a fence. */
inline synchronise_with_owner() {
  gate[victim].fence_each_step = true;
  d_step { request[victim] = true; memory[ANSWER(victim)] = false }
  gate[victim].answer_thief = true;
  if
  :: d_step { memory[ANSWER(victim)] -> end_request() }
#if defined(REFUSED) || defined(REVOKED)
  :: d_step { membarrier_refused[victim] = true; end_request() }
    goto withdraw
#elif defined(WITHOUT_THIEF_FENCE)
  :: d_step { end_request() }
#else
  :: membarrier();
    d_step { memory[OWNER_FENCES(victim)] = true; end_request() } /* the unlock publishes it */
#endif
  fi
}

inline take() {
  for (i : 0 .. BUFFER - 1) {
    check(record_is_published, buffer[victim].entry[i].where != SLOT(victim, gate[victim].bottom - 1))
  }
  loot = memory[SLOT(victim, gate[victim].bottom - 1)];
  check(runs_once, task[loot].phase == WAITING);
  check(runs_only_descendants, pc == FROM_POOL || descends(loot, subject));
  task[loot].stolen = true;
  task[loot].thief = me;
  task[loot].base = slot;
  unlock_victim()
}

#ifdef WITHOUT_DONE_RECHECK
#define still_wanted true
#else
#define still_wanted (!memory[DONE(subject)])
#endif

/* From where the victim's lock is held and it offers a fork. Sets `loot` if the steal succeeds. */
inline steal() {
  if
  :: memory[OWNER_FENCES(victim)] -> gate[victim].bottom++
  :: else -> gate[victim].bottom++; synchronise_with_owner()
  fi;
  if
  :: d_step {
      memory[TOP(victim)] >= gate[victim].bottom ->
      check(record_is_published, !(top_is_relaxed[victim] && pushed_since_fence[victim]))
    }
    if
    :: d_step { pc == FROM_POOL -> searching--; take() }
    :: d_step { pc != FROM_POOL && still_wanted -> take() }
    :: pc != FROM_POOL && !still_wanted -> goto withdraw
    fi
  :: memory[TOP(victim)] < gate[victim].bottom ->
withdraw:
    atomic { gate[victim].bottom--; d_step { unlock_victim() } }
  fi
}

inline end_task() {
  i = current;
  task[i].phase = ENDED;
  task[i].stolen = false;
  pc = task[i].caller;
  task[i].caller = 0
}

inline write_result() {
  check(record_is_alive, task[current].frame_alive);
  store(RESULT(current), true, RELAXED)
}

/* The end of run_theft. */
inline finish_theft() {
  d_step { write_result() }
#if defined(WITHOUT_RELEASE_DONE)
  d_step { store(DONE(current), true, RELAXED); end_task() }
#elif defined(WITHOUT_DONE_LAST)
  d_step { drained(me) -> memory[DONE(current)] = true }
  d_step { write_result(); end_task() }
#else
  d_step { drained(me) -> memory[DONE(current)] = true; end_task() }
#endif
}
