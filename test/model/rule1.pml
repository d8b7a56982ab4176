/*
 * Rule 1: a proof means that the lease's boot has ended.
 *
 * Nobody is obliged to take any step here, except that the kernel kills the feeder and the watchdog fires. A step that is put off
 * is a delay, a stall or a lagging watch, and one that is never taken is a loss or a partition, in one direction or both.
 * Flags choose what else can happen:
 *
 *   RELEASES      the agent asks the voters to release its lease
 *   RESTARTS      the agent restarts in the same boot
 *   REBOOTS       the machine resets at any time, and boots again
 *   DELETIONS     the object is deleted and created again
 *   KEEPS_LEASE   the agent never writes a status without its lease
 *   PLAIN_404     a proxy answers reads with a 404 that does not name the object
 *   DUD           the watchdog never fires. The agent runs on time, and one of these stands in:
 *     HEARD         the voters hear it say that its reset is overdue
 *     SELF_RESTART  it restarts the machine a tick later, and the clocks' rates are the same
 */
#include "bounds.pml"
#include "api.pml"
#include "device.pml"
#include "voter.pml"
#include "agent.pml"

/* Sets of leases, as facts of the past that a late message or a stale read can bring back. */
byte everPublished;
byte everRevoked;
byte everReleasing;
byte ended; /* their boot has ended */

bool off;
bool unserved; /* a proxy answers with 404 */

/*
 * A lease cannot break the rule once its boot has ended, or once nothing can put it into the status again. The search then drops what
 * the voters know of it before it takes any other step, which keeps the states of two leases from multiplying.
 */
byte dropped;

#define retired(l) (l <= armings && key != l && statusLease != l && !has(publishing, l))
#if defined(FIND_PROOF)
#define harmless(l) retired(l)
#elif defined(NO_READ_AFTER_LISTS) || defined(NO_NEW_LEASE_KEY)
#define harmless(l) has(ended, l)
#else
#define harmless(l) (has(ended, l) || retired(l))
#endif
#define droppable(l) (harmless(l) && !has(dropped, l))
#define tidy (!droppable(1) && !droppable(LEASES))

proctype Dropper(byte l) {
	do
	:: d_step {
		droppable(l) ->
		dropped = dropped | only(l);
		promised[l] = 0;
		released[l] = 0;
		listed[l] = 0;
		everPublished = everPublished & ~only(l);
		everRevoked = everRevoked & ~only(l);
		everReleasing = everReleasing & ~only(l);
		for (i : 0 .. RUNS - 1) {
			wait[at(i, l)] = 0
		}
		i = 0
	}
	od
}

inline reset() {
	ended = only(armings + 1) - 2;
	magicClose();
	dropLease(Disarmed);
#ifndef REBOOTS
	off = true
#endif
}

#ifdef DUD
bool overdue;

inline tickDud() {
	if
#if defined(SELF_RESTART) && !defined(NO_SELF_RESTART)
	:: overdue -> overdue = false; reset()
#endif
	:: else -> tickDevice()
	fi;
	if
	:: due == 1 && phase == Armed ->
		overdue = true;
#if defined(HEARD) && !defined(NO_OVERDUE)
		heardOverdue[key] = votersOf[key]
#endif
	:: else
	fi;
	due = (due > 0 -> due - 1 : 0)
}
#endif

proctype Machine() provided (tidy) {
	do
	:: d_step {
#ifdef DUD
		tickDud();
#else
		if
		:: firesNow -> reset()
		:: else -> tickDevice()
		fi;
#endif
		tickRounds();
		tickVoters()
	}
	:: d_step { feeder > 0 -> killFeeder() }
#ifdef REBOOTS
	:: d_step { reset() }
#endif
	od
}

#ifdef NO_OPEN_UNDER_DEADLINE
#define mayOpen (feeder > 0 || granted(0))
#else
#define mayOpen (feeder > 0)
#endif

#ifdef NO_OPEN_BEFORE_PUBLISHING
#define mayPublish (phase == Armed || phase == Asking && feeder > 0)
#else
#define mayPublish (phase == Armed)
#endif

#ifdef NO_REVOCATION_CHECK
#define mayClear true
#else
#define mayClear (!revoked || has(ended, statusLease))
#endif

#ifdef NO_LIVE_NOT_FOUND
#define notFound true /* A cache can be older than the object. */
#elif defined(NO_NAMED_NOT_FOUND)
#define notFound (!exists || unserved)
#else
#define notFound (!exists)
#endif

#define bound (phase == Armed || phase == Restarted)

proctype Agent() provided (tidy) {
	do
	:: d_step { phase == Disarmed && !off && armings < LEASES -> newLease(FIRST_VOTERS) }
#if SPARE
	:: d_step { phase == Disarmed && !off && armings > 0 && armings < LEASES -> newLease(FIRST_VOTERS << 1) }
#endif
#ifdef NO_GRANT_BEFORE_ARMING
	:: d_step { phase == Asking -> feeder = T + KILL }
#endif
	:: d_step { phase == Asking && mayOpen -> openDevice(); feeder = (feeder > 0 -> feeder : 1); phase = Armed }
	:: d_step { mayPublish && exists && !awaiting -> publishing = publishing | only(key) }
#ifndef KEEPS_LEASE
	:: d_step { bound && exists && mayClear -> clearing = true; awaiting = true }
#endif
	:: d_step { awaiting -> awaiting = false }
	:: d_step { bound && notFound -> dropLease(Cleared) }
	:: d_step { phase == Armed && isReleased -> dropLease(Cleared) }
#ifdef NO_CONFIRMATION
	:: d_step { awaiting -> dropLease(Cleared) }
#endif
#ifdef NO_ARMED_BEFORE_WRITE
	:: d_step { phase == Armed && statusLease != key -> dropLease(Cleared) }
#endif
	/* To disarm after the feeder's death is to open the device again, and the agent may stall before it closes it. */
	:: d_step { phase == Cleared && countdown > 0 -> ping() }
	:: d_step { phase == Cleared -> magicClose(); phase = Disarmed }
#ifdef RESTARTS
	/* The feeder may outlive the agent. */
	:: d_step { !off -> dropLease(Restarted) }
#endif
#ifdef NO_HANDS_OFF_AFTER_RESTART
	:: d_step { phase == Restarted && countdown > 0 -> ping() }
#endif
	od
}

#ifdef NO_SINGLE_AGENT
proctype SecondAgent() provided (tidy) {
	d_step { exists && mayClear -> landClear() };
	d_step { !held -> magicClose() }
}
#endif

proctype Asker(byte r) provided (tidy) {
	do
	:: d_step { key != 0 -> sendRound(r, false) }
	:: d_step { key != 0 && extends(r) -> extend(r) }
#ifdef RELEASES
	:: d_step { phase == Armed -> sendRound(r, true); everReleasing = everReleasing | only(key) }
#endif
	od
}

#define votes(v, l) (has(votersOf[l], v) && !has(dropped, l))

/* One voter's dealings with one lease. */
proctype Voter(byte v; byte l) provided (tidy) {
	do
	:: d_step { key == l && votes(v, l) && rounds[0].sent && mayGrant(v, l) -> answer(v, 0) }
#if ROUNDS > 1
	:: d_step { key == l && votes(v, l) && rounds[1].sent && mayGrant(v, l) -> answer(v, 1) }
#endif
	:: d_step { has(everReleasing, l) && votes(v, l) && mayGrant(v, l) -> grant(v, l, true) }
	:: d_step { has(everRevoked, l) && votes(v, l) && mayPromise(v, l) -> promise(v, l) }
#ifdef NO_PROMISE_AFTER_WITHDRAWAL
	:: d_step { revocation != l -> promised[l] = promised[l] & ~only(v) }
#endif
	/* With a new key, a voter that restarts is one that takes no further step, and its next run is the spare. */
#ifdef NO_NEW_VOTER_KEY
	:: d_step { promised[l] = promised[l] & ~only(v); released[l] = released[l] & ~only(v); wait[at(v, l)] = 0 }
#endif
	od
}

/*
 * The writes about one lease. Any number of managers, however stale their reads and however late their writes, can do no more than
 * to revoke a lease that was once published and to withdraw that, at any time.
 */
proctype Writes(byte l) provided (tidy) {
	do
	:: d_step { has(publishing, l) -> landLease(l); everPublished = everPublished | only(l) }
	:: d_step { exists && has(everPublished, l) -> revocation = l; everRevoked = everRevoked | only(l); changeVersion() }
	:: d_step { revocation == l -> revocation = 0; changeVersion() }
	od
}

proctype APIServer() provided (tidy) {
	do
	:: d_step { clearing -> landClear(); awaiting = false }
	:: d_step { clearing && awaiting -> landClear(); dropLease(Cleared) }
	:: d_step { publishing != 0 || clearing -> changeVersion() }
#ifdef PLAIN_404
	:: d_step { unserved = !unserved }
#endif
#ifdef DELETIONS
	:: d_step { exists = !exists; statusLease = 0; revocation = 0; changeVersion() }
#endif
	od
}

#ifdef NO_EXPIRY_MAJORITY
#define noMajorityLeft(set) (size(set) >= VOTERS - MAJORITY)
#else
#define noMajorityLeft(set) (size(set) > VOTERS - MAJORITY)
#endif

#ifdef NO_READ_AFTER_LISTS
#define stillPublished(l) has(everPublished, l)
#else
#define stillPublished(l) (statusLease == l)
#endif

#define proven(l) (noMajorityLeft(listed[l]) && stillPublished(l))

/*
 * The managers' search for a proof of one lease. It only reads, and `listed` holds all that any manager can have read of the voters at
 * any time. So this one step stands for any number of managers, and for their restarts.
 */
proctype Managers(byte l) provided (tidy) {
	do
#ifdef FIND_PROOF
	:: d_step { proven(l) && has(ended, l) -> assert(l < LEASES) }
#else
	:: d_step { proven(l) -> assert(has(ended, l)) }
#endif
	od
}

init {
	byte m, n;
	atomic {
		run Machine();
		run Agent();
		run APIServer();
#ifdef NO_SINGLE_AGENT
		run SecondAgent();
#endif
		for (m : 0 .. ROUNDS - 1) {
			run Asker(m)
		}
		for (m : 1 .. LEASES) {
			run Dropper(m);
			run Writes(m);
			run Managers(m);
			for (n : 0 .. RUNS - 1) {
				run Voter(n, m)
			}
		}
	}
}
