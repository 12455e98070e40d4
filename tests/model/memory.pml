/* Memory with a store buffer per thread.
 *
 * A store waits in its thread's buffer for any length of time, so later loads pass it. Stores that are not releases
 * may also pass older ones, as on Arm. A read-modify-write waits for an empty buffer. Loads happen in program order.
 */

#define THREADS 3
#define BUFFER 10

/* Everything that is written with an ordinary store. The functions give indices of `memory`. */
#define TOP(t) (t)
#define LOCK(t) (THREADS + (t))
#define ANSWER(t) (2 * THREADS + (t))
#define OWNER_FENCES(t) (3 * THREADS + (t))
#define SLOT(t, s) (4 * THREADS + CAPACITY * (t) + (s)) /* stands for the fork's record too */
#define RESULT(f) (SLOT(THREADS, 0) + (f))
#define DONE(f) (RESULT(TASKS) + (f))
byte memory[DONE(TASKS)];

#define RELAXED 0
#define RELEASE 1

typedef pending_store {
  unsigned where : 6;
  unsigned value : 3;
  unsigned order : 1
}
typedef store_buffer {
  byte length;
  pending_store entry[BUFFER]
}
store_buffer buffer[THREADS];

/* Whether the value of `top` in memory came from a relaxed store. C++ gives its reader no order at all. */
bool top_is_relaxed[THREADS];

hidden byte i; /* an index that lives within one d_step */

#define drained(t) (buffer[t].length == 0)

/* Use it inside a d_step. */
inline store(location, new_value, ordering) {
  check(buffers_are_large_enough, buffer[me].length < BUFFER);
  i = buffer[me].length;
  buffer[me].entry[i].where = location;
  buffer[me].entry[i].value = new_value;
  buffer[me].entry[i].order = ordering;
  buffer[me].length++
}

/* Moves entry n of thread t to memory, unless an older store to the same place is still waiting. */
inline commit(t, n) {
  i = 0;
  do
  :: buffer[t].entry[i].where != buffer[t].entry[n].where -> i++
  :: else -> break
  od;
  if
  :: i == n ->
    memory[buffer[t].entry[i].where] = buffer[t].entry[i].value;
    if
    :: buffer[t].entry[i].where == TOP(t) -> top_is_relaxed[t] = (buffer[t].entry[i].order == RELAXED)
    :: else
    fi;
    buffer[t].length--;
    do
    :: i < buffer[t].length ->
      buffer[t].entry[i].where = buffer[t].entry[i + 1].where;
      buffer[t].entry[i].value = buffer[t].entry[i + 1].value;
      buffer[t].entry[i].order = buffer[t].entry[i + 1].order;
      i++
    :: else -> break
    od;
    buffer[t].entry[i].where = 0;
    buffer[t].entry[i].value = 0;
    buffer[t].entry[i].order = 0
  :: else
  fi
}

#define may_commit(n) \
  :: d_step { n < buffer[me].length && (n == 0 || buffer[me].entry[n].order == RELAXED) -> commit(me, n) }

/* These start first, so that a process's number is its thread's. */
active [THREADS] proctype drain() {
#define me _pid
end:
  do
  may_commit(0) may_commit(1) may_commit(2) may_commit(3) may_commit(4)
  may_commit(5) may_commit(6) may_commit(7) may_commit(8) may_commit(9)
  od
#undef me
}

/* Each other thread passes through a full fence at some moment during the call. */
inline membarrier() {
  if
  :: drained(me) && drained((me + 1) % THREADS) -> drained((me + 2) % THREADS)
  :: drained(me) && drained((me + 2) % THREADS) -> drained((me + 1) % THREADS)
  fi
}
