/* What is checked. Each property is a variable, so that Spin names it when it fails. */

hidden byte runs_once;                /* no task is begun twice */
hidden byte record_is_published;      /* a thief reads only a slot and record whose writes happen before its read */
hidden byte result_is_published;      /* an owner that sees `done` sees the result */
hidden byte record_is_alive;          /* no thief writes to a frame that its owner has left */
hidden byte runs_only_descendants;    /* a waiter takes nothing but what the awaited fork made */
hidden byte fork_fits;                /* no push writes beyond the slots */
hidden byte no_lost_wake_up;          /* no fork or job is left waiting with every helper retired or blocked */
hidden byte all_work_ends;            /* nothing deadlocks, every task ends, and every stack ends empty */
hidden byte buffers_are_large_enough; /* the model's own bound hides no behaviour */

/* Use it inside a d_step. */
#define check(property, condition) property = (condition); assert(property)
