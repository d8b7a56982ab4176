/* The steps of the node's agent, and what allows each. When it takes them is left to rule1.pml and rule2.pml. */

mtype = {
	Disarmed,
	Asking,    /* it has a new key, and has not opened the device */
	Armed,
	Restarted, /* an earlier run in this boot may have armed */
	Cleared    /* it may disarm */
};
mtype phase = Disarmed;

byte armings;
byte key;
byte votersOf[LEASES + 1];
byte due;      /* ticks until it takes the reset for overdue, or 0 */
bool awaiting; /* it still waits for the answer to its write without the lease */

/* A grant that a voter has sent may reach the agent at any later time, or never. */
typedef Round {
	bool sent;
	bool release;
	byte age;
	byte grants
};
Round rounds[ROUNDS];

#ifdef NO_GRANT_MAJORITY
#define granted(r) (size(rounds[r].grants) >= MAJORITY - 1)
#else
#define granted(r) (size(rounds[r].grants) >= MAJORITY)
#endif

#ifdef NO_RELEASE_MAJORITY
#define isReleased (size(released[key]) >= MAJORITY - 1)
#else
#define isReleased (size(released[key]) >= MAJORITY)
#endif

#ifdef NO_COUNT_FROM_SENT
#define ageOf(r) 0
#else
#define ageOf(r) rounds[r].age
#endif

/* A feeder that was killed is not started again. */
#define extends(r) (granted(r) && ageOf(r) < T && (phase == Asking || held) && T + KILL - ageOf(r) > feeder)

inline newLease(voters) {
	armings++;
#ifdef NO_NEW_LEASE_KEY
	key = 1;
#else
	key = armings;
#endif
	votersOf[key] = voters;
	phase = Asking
}

inline sendRound(r, withRelease) {
	rounds[r].sent = true;
	rounds[r].release = withRelease;
	rounds[r].age = 0;
#ifndef NO_ROUND_NUMBER
	rounds[r].grants = 0
#endif
}

/* The grant of a round counts for the earlier ones too. */
inline answer(v, r) {
	grant(v, key, rounds[r].release);
	for (i : 0 .. ROUNDS - 1) {
		rounds[i].grants = rounds[i].grants | (rounds[i].sent && rounds[i].age >= rounds[r].age) << v
	}
	i = 0
}

inline extend(r) {
	feeder = T + KILL - ageOf(r);
#ifdef DUD
	due = feeder + FIRE
#endif
}

inline dropLease(next) {
	phase = next;
	key = 0;
	awaiting = false;
	for (i : 0 .. ROUNDS - 1) {
		rounds[i].sent = false;
		rounds[i].release = false;
		rounds[i].age = 0;
		rounds[i].grants = 0
	}
	i = 0
}

inline tickRounds() {
	for (i : 0 .. ROUNDS - 1) {
		rounds[i].age = (rounds[i].sent && rounds[i].age < T -> rounds[i].age + 1 : rounds[i].age)
	}
	i = 0
}
