# A lease that 893abfc has revoked, and that two voters list as expired. Names in capitals are fitted to the test's cluster.
apiVersion: unmoor.io/v1alpha1
kind: NodeWatchdog
metadata: {name: NODE}
spec:
  needed: true
  selfFenceTimeout: 15s
  voters: &voters
  - {nodeName: NODE, address: "192.0.2.1:9442", key: own}
  - {nodeName: FIRST, address: "192.0.2.2:9442", key: first}
  - {nodeName: SECOND, address: "192.0.2.3:9442", key: second}
  revocation: {lease: lease, heartbeat: "HEARTBEAT"}
status:
  state: Armed
  bootID: BOOT
  serial: 2
  voter: {nodeName: NODE, address: "192.0.2.1:9442", key: own}
  lease: {key: lease, selfFenceTimeout: 15s, watchdogTimeout: 5s, voters: *voters}
---
apiVersion: unmoor.io/v1alpha1
kind: NodeWatchdog
metadata: {name: FIRST}
spec: {needed: false, selfFenceTimeout: 15s}
status:
  state: Disarmed
  serial: 2
  voter: {nodeName: FIRST, address: "192.0.2.2:9442", key: first}
  expiredLeases: [lease]
---
apiVersion: unmoor.io/v1alpha1
kind: NodeWatchdog
metadata: {name: SECOND}
spec: {needed: false, selfFenceTimeout: 15s}
status:
  state: Disarmed
  serial: 2
  voter: {nodeName: SECOND, address: "192.0.2.3:9442", key: second}
  expiredLeases: [lease]
---
apiVersion: unmoor.io/v1alpha1
kind: NodeFailover
metadata: {name: NODE-1a2b3c4d}
spec: {nodeName: NODE, nodeUID: OBJECT, bootID: BOOT}
status:
  phase: Moving
  dryRun: false
  releasedPods: 0
  heldPods: 0
  bootID: BOOT
  lastHeardAt: "HEARTBEAT"
  leaseRenewTime: "HEARTBEAT"
  downAt: "2026-12-30T06:01:10.000001Z"
  watchdog: {lease: lease, revokedAt: "2026-12-30T06:01:10.000001Z"}
