/* Starting and retiring helpers: pool/src/pool.cpp. */

#define seat_for(most_searching) (searching < (most_searching) && helpers < SEATS)

inline start_helper(most_searching) {
  if
  :: d_step { seat_for(most_searching) && drained(me) -> helpers++; searching++; enqueued++ }
  :: !seat_for(most_searching)
  fi
}

inline arm(t) {
  d_step {
    drained(me) ->
    armed_another = armed_another || (!gate[t].wake_helper && t != me);
    gate[t].wake_helper = true
  }
}

#if defined(WITHOUT_LAST_LOOK)
#define may_look(t) true
#define surely_offers(t) false
#elif defined(WITHOUT_LOCKED_LOOK)
#define may_look(t) true
#define surely_offers(t) offers(t, 0)
#else
#define may_look(t) can_lock(t)
#define surely_offers(t) offers(t, 0)
#endif

inline look(t) {
  if
  :: may_look(t) && surely_offers(t) -> start_helper(1)
  :: may_look(t) && !surely_offers(t)
  fi
}

/* The caller's own stack is empty, so it looks only at the other two. */
inline hand_over_search() {
  if
  :: seat_for(1) ->
#ifndef WITHOUT_ARMING
    arm(0); arm(1); arm(2);
#endif
#if defined(REFUSED) || defined(REVOKED) || defined(WITHOUT_RETIREMENT_FENCE)
    armed_another = false;
#else
    if
    :: d_step { armed_another -> armed_another = false }
      membarrier()
    :: !armed_another
    fi;
#endif
    if
    :: queued_job != NONE -> start_helper(1)
    :: else -> look(0); look(THREADS - me)
    fi
  :: else
  fi
}
