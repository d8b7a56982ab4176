# A machine that 893abfc has powered off, and has given up powering on. Names in capitals are fitted to the test's cluster.
apiVersion: unmoor.io/v1alpha1
kind: FenceDevice
metadata: {name: NODE, namespace: unmoor-system}
spec:
  nodeName: NODE
  address: ADDRESS
  credentialsSecretName: NODE
  caBundle: BUNDLE
  verifyIdentity: true
  afterFailover: PowerOn
status:
  address: ADDRESS
  uuid: MACHINE
  power: "Off"
  seenOn: NODE at ADDRESS
  conditions:
  - {type: Ready, status: "True", reason: Verified, message: "The device answers, and is the node's machine.", observedGeneration: 1, lastTransitionTime: "2026-12-30T06:00:00Z"}
---
apiVersion: unmoor.io/v1alpha1
kind: NodeFailover
metadata: {name: NODE-1a2b3c4d}
spec: {nodeName: NODE, nodeUID: OBJECT, bootID: BOOT}
status:
  phase: Recovered
  dryRun: false
  releasedPods: 0
  heldPods: 0
  bootID: BOOT
  lastHeardAt: "HEARTBEAT"
  leaseRenewTime: "HEARTBEAT"
  downAt: "2026-12-30T06:01:10.000001Z"
  device: {name: NODE, power: "Off", since: "2026-12-30T06:01:11.000001Z", mayHaveStopped: true}
  powerFences:
  - device: NODE
    requestedAt: "2026-12-30T06:01:10.000001Z"
    lastRequestedAt: "2026-12-30T06:01:10.000001Z"
    offAt: "2026-12-30T06:01:11.000001Z"
    powerOnRequestedAt: "2026-12-30T06:01:13.000001Z"
    leftOff: PowerOnFailed
