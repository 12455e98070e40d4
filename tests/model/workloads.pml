/* The programs that the threads run. Task 0 is the root, on thread 0; each task is one row of `script`. */

#define TASKS 5
#define ROW 9

#define END 0
#define FORK(f) 1##f  /* pushes f */
#define JOIN(f) 2##f  /* pops f, and runs it or waits for its thief */
#define AWAIT(f) 3##f /* code that never calls weft, and ends only once another thread has begun f */
#define SPAWN(f) 4##f /* queues f as a job */
#define operation(code) ((code) / 10)
#define operand(code) ((code) % 10)

#if defined(RACE)
/* Pops race two thieves. A slot is used twice, and fork 4 does not fit. */
hidden byte script[TASKS * ROW] = {
  FORK(1), JOIN(1), FORK(2), FORK(3), FORK(4), JOIN(4), JOIN(3), JOIN(2), END,
  END
}
#define USED_TASKS 5
#define descends(f, from) false

#elif defined(RETIREMENT)
/* The helpers started for fork 1 may be retiring as fork 2 is pushed. */
hidden byte script[TASKS * ROW] = {
  FORK(1), JOIN(1), FORK(2), AWAIT(2), JOIN(2), END, END, END, END,
  END
}
#define USED_TASKS 3
#define descends(f, from) false

#elif defined(LEAPFROG)
/* Tasks 1, 2 and 3 must run at once, so the root's thread has to take one while it waits. */
hidden byte script[TASKS * ROW] = {
  FORK(1), AWAIT(1), JOIN(1), END, END, END, END, END, END,
  FORK(2), FORK(3), AWAIT(3), JOIN(3), JOIN(2), END, END, END, END,
  AWAIT(3), END, END, END, END, END, END, END, END,
  END
}
#define USED_TASKS 4
#define descends(f, from) ((from) == 1 && (f) > 1)

#elif defined(STRANGER)
/* The thief of fork 1 may go on to job 2, whose forks are not for the waiting root. Fork 3 disarms the stack,
 * and fork 4 must still find a helper. */
hidden byte script[TASKS * ROW] = {
  FORK(1), AWAIT(1), SPAWN(2), JOIN(1), END, END, END, END, END,
  END, END, END, END, END, END, END, END, END,
  FORK(3), JOIN(3), FORK(4), AWAIT(4), JOIN(4), END, END, END, END,
  END
}
#define USED_TASKS 5
#define descends(f, from) ((from) == 2 && (f) > 2)

#else
#error "Define a workload: RACE, RETIREMENT, LEAPFROG or STRANGER."
#endif
