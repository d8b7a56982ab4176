/* What each voter remembers about each lease. */

#define at(v, l) ((v) * LEASES + (l) - 1)

/* For each lease, a set of voters. */
byte promised[LEASES + 1];
byte released[LEASES + 1];
byte listed[LEASES + 1]; /* those who have ever listed it, since a manager's read of them may be old */
byte heardOverdue[LEASES + 1];

byte wait[RUNS * LEASES]; /* what is left of the wait since the last grant, on the voter's clock */

#if defined(NO_WAIT)
#define WAIT 0
#elif defined(NO_DRIFT_FACTOR)
#define WAIT (SLOW * (T + KILL + FIRE))
#elif defined(NO_LAST_PING)
#define WAIT (FAST * (T + FIRE))
#elif defined(NO_DOUBLE_TIMEOUT)
#define WAIT (FAST * (T + KILL + FIRE / 2))
#else
#define WAIT (FAST * (T + KILL + FIRE))
#endif

#ifdef NO_PROMISE
#define mayGrant(v, l) true
#else
#define mayGrant(v, l) (!has(promised[l], v))
#endif

#ifdef NO_RELEASE_EXCLUDES_EXPIRY
#define mayPromise(v, l) true
#else
#define mayPromise(v, l) (!has(released[l], v))
#endif

/* A voter lists a lease as soon as it may. To do so later, or never, only puts the proof off. */
inline listIfExpired(v, l) {
	listed[l] = listed[l] | (has(promised[l], v) && !has(heardOverdue[l], v) && wait[at(v, l)] == 0) << v
}

inline promise(v, l) {
	promised[l] = promised[l] | only(v);
	listIfExpired(v, l)
}

inline grant(v, l, withRelease) {
	wait[at(v, l)] = WAIT;
	released[l] = released[l] | (withRelease) << v
}

#ifdef SELF_RESTART
#define RATE SLOW
#else
#define RATE FAST
#endif

inline tickVoters() {
	for (i : 0 .. RUNS * LEASES - 1) {
		wait[i] = (wait[i] > RATE -> wait[i] - RATE : 0);
		listIfExpired((i / LEASES), (i % LEASES + 1))
	}
	i = 0
}
