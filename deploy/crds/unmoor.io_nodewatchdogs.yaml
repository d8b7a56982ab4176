---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: nodewatchdogs.unmoor.io
spec:
  group: unmoor.io
  names:
    categories:
    - unmoor
    kind: NodeWatchdog
    listKind: NodeWatchdogList
    plural: nodewatchdogs
    singular: nodewatchdog
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.needed
      name: Needed
      type: boolean
    - jsonPath: .status.state
      name: State
      type: string
    - jsonPath: .status.message
      name: Message
      type: string
    - jsonPath: .status.lease.voters[0].nodeName
      name: Voter-1
      priority: 1
      type: string
    - jsonPath: .status.lease.voters[1].nodeName
      name: Voter-2
      priority: 1
      type: string
    - jsonPath: .status.lease.voters[2].nodeName
      name: Voter-3
      priority: 1
      type: string
    - jsonPath: .status.lease.voters[3].nodeName
      name: Voter-4
      priority: 1
      type: string
    - jsonPath: .status.lease.voters[4].nodeName
      name: Voter-5
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeWatchdog is where the manager and one node's agent agree on that node's watchdog. It has the node's name. The
          manager creates it and writes its spec, and the agent writes its status. Neither is for an administrator to edit.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec is what the manager asks of the agent.
            properties:
              hardwareTest:
                description: |-
                  HardwareTest is the latest test of a machine like this one. Each has a copy, so it outlasts the node that was tested.
                  The watchdog is armed only once that has succeeded.
                properties:
                  finishedAt:
                    description: FinishedAt is when the result was known.
                    format: date-time
                    type: string
                  hardware:
                    description: Hardware is what was tested.
                    properties:
                      driver:
                        description: Driver is the identity that the watchdog's driver
                          gives.
                        type: string
                      firmware:
                        description: Firmware is the version of its BIOS or UEFI.
                        type: string
                      model:
                        description: Model is the machine's maker and product.
                        type: string
                    type: object
                  nodeName:
                    description: NodeName is the node that was tested.
                    type: string
                  succeeded:
                    description: Succeeded is true if the watchdog reset the machine.
                    type: boolean
                required:
                - finishedAt
                - hardware
                - nodeName
                - succeeded
                type: object
              needed:
                description: Needed is true while the watchdog is to be armed.
                type: boolean
              recordedReset:
                description: RecordedReset is the lease of the last reset that is
                  known to be in a NodeFailover.
                type: string
              revocation:
                description: Revocation is set once the manager has set out to fence
                  the node.
                properties:
                  heartbeat:
                    description: Heartbeat is the last renewal of the kubelet's Lease
                      before the revocation.
                    format: date-time
                    type: string
                  lease:
                    description: Lease is the lease's key.
                    type: string
                  withdrawn:
                    description: Withdrawn is true once the agent may disarm again,
                      if it is not too late.
                    type: boolean
                required:
                - lease
                type: object
              selfFenceTimeout:
                description: SelfFenceTimeout is how long a grant lasts.
                type: string
              test:
                description: Test is the result of this node's last test.
                properties:
                  calledOff:
                    description: CalledOff is true if it ended before it could show
                      anything of the fence.
                    type: boolean
                  finishedAt:
                    description: FinishedAt is when the result was known.
                    format: date-time
                    type: string
                  hardware:
                    description: Hardware is what was tested.
                    properties:
                      driver:
                        description: Driver is the identity that the watchdog's driver
                          gives.
                        type: string
                      firmware:
                        description: Firmware is the version of its BIOS or UEFI.
                        type: string
                      model:
                        description: Model is the machine's maker and product.
                        type: string
                    type: object
                  message:
                    description: Message says what was seen.
                    type: string
                  ranOn:
                    description: RanOn is true if a FenceDevice reported the machine
                      off, and the node ran on.
                    type: boolean
                  requestedAt:
                    description: RequestedAt is the request's time.
                    format: date-time
                    type: string
                  succeeded:
                    description: Succeeded is true if the machine was stopped. After
                      a test, its node is also Ready again.
                    type: boolean
                  supersedes:
                    description: Supersedes is the lease of the failure that the status
                      had when the test succeeded. That failure no longer counts.
                    type: string
                required:
                - finishedAt
                - hardware
                - message
                - requestedAt
                - succeeded
                type: object
              testing:
                description: Testing is true while the watchdog is to be armed for
                  a test, even if it is untested or has failed.
                type: boolean
              topologyKey:
                description: TopologyKey is the label of the nodes over whose values
                  the voters are spread.
                type: string
              unheardVoters:
                description: UnheardVoters are those that the agent has reported as
                  silent. They are its last choice until they answer or restart.
                items:
                  description: PublicKey is an X25519 public key, in base64. Its private
                    half exists only in the memory of one agent.
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              unprovable:
                description: Unprovable is true while too few voters run on other
                  nodes to prove a reset of this one.
                type: boolean
              voters:
                description: Voters are the agents of which a majority must grant
                  the lease.
                items:
                  description: Voter is one run of an agent. One that restarts has
                    forgotten its promises, so it has a new key and is another voter.
                  properties:
                    address:
                      description: Address is the IP address and UDP port at which
                        it listens.
                      type: string
                    key:
                      description: Key identifies it.
                      type: string
                    nodeName:
                      description: NodeName is where it runs.
                      type: string
                  required:
                  - address
                  - key
                  - nodeName
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              votersSerial:
                description: VotersSerial is the status's serial when Voters last
                  changed. Only a later status can speak of them.
                format: int64
                type: integer
              withheld:
                description: Withheld is true if a pod needs the watchdog, and Needed
                  is false because it is Unprovable or its HardwareTest has failed.
                type: boolean
            required:
            - needed
            type: object
          status:
            description: Status is what the agent has done.
            properties:
              bootID:
                description: BootID is that of the boot in which the agent runs.
                type: string
              expiredLeases:
                description: ExpiredLeases lists the revoked leases for which this
                  voter's last grant, and the watchdog after it, have run out.
                items:
                  description: PublicKey is an X25519 public key, in base64. Its private
                    half exists only in the memory of one agent.
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              failure:
                description: Failure is set once the machine has run on after its
                  reset was due. The watchdog is not armed again until it has passed
                  a test.
                properties:
                  at:
                    description: At is when the agent noticed, by the node's clock.
                    format: date-time
                    type: string
                  lease:
                    description: Lease is the key of the lease that had run out.
                    type: string
                required:
                - at
                - lease
                type: object
              hardware:
                description: Hardware is what a test must have covered.
                properties:
                  driver:
                    description: Driver is the identity that the watchdog's driver
                      gives.
                    type: string
                  firmware:
                    description: Firmware is the version of its BIOS or UEFI.
                    type: string
                  model:
                    description: Model is the machine's maker and product.
                    type: string
                type: object
              lastReset:
                description: LastReset is the latest boot that ended while the watchdog
                  was armed.
                properties:
                  bootID:
                    description: BootID is that of the boot that ended.
                    type: string
                  bootedAt:
                    description: BootedAt is when the next boot began, by the node's
                      clock.
                    format: date-time
                    type: string
                  confirmed:
                    description: Confirmed is true if the device says that it caused
                      the reset. Many cannot tell that from a crash or a loss of power.
                    type: boolean
                  lease:
                    description: Lease is the key of the lease that was armed.
                    type: string
                required:
                - bootID
                - bootedAt
                - lease
                type: object
              lease:
                description: Lease is set while the watchdog is armed.
                properties:
                  forTest:
                    description: ForTest is true if it was armed only to be tested.
                      Such a lease gives no proof.
                    type: boolean
                  key:
                    description: Key identifies the lease. Each arming has a new one.
                    type: string
                  seals:
                    description: |-
                      Seals show each voter, in order, that the key's owner is this node and has these timeouts.
                      A copy in another node's status is ignored.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  selfFenceTimeout:
                    description: SelfFenceTimeout is how long a grant lasts.
                    type: string
                  voters:
                    description: Voters are the agents of which a majority must grant
                      the lease.
                    items:
                      description: Voter is one run of an agent. One that restarts
                        has forgotten its promises, so it has a new key and is another
                        voter.
                      properties:
                        address:
                          description: Address is the IP address and UDP port at which
                            it listens.
                          type: string
                        key:
                          description: Key identifies it.
                          type: string
                        nodeName:
                          description: NodeName is where it runs.
                          type: string
                      required:
                      - address
                      - key
                      - nodeName
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  watchdogTimeout:
                    description: WatchdogTimeout was read back from the device.
                    type: string
                required:
                - key
                - watchdogTimeout
                type: object
              message:
                description: Message says why the agent is unable to arm, or which
                  voters of its lease do not answer.
                type: string
              overdueLeases:
                description: OverdueLeases lists the revoked leases whose agents this
                  voter has heard after their reset was due.
                items:
                  description: PublicKey is an X25519 public key, in base64. Its private
                    half exists only in the memory of one agent.
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              serial:
                description: Serial counts the agent's writes. It makes each one a
                  change, so that an earlier write cannot land after it.
                format: int64
                type: integer
              silentVoters:
                description: SilentVoters names the nodes whose voters do not answer,
                  while the agent is armed or tries to arm.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              state:
                description: State is Armed, Disarmed, Unable or Stopped. It is empty
                  until an agent has run on the node.
                type: string
              untestedAllowed:
                description: UntestedAllowed is true if the agent arms a watchdog
                  that has passed no test.
                type: boolean
              voter:
                description: Voter is the agent's identity as a voter for other nodes.
                properties:
                  address:
                    description: Address is the IP address and UDP port at which it
                      listens.
                    type: string
                  key:
                    description: Key identifies it.
                    type: string
                  nodeName:
                    description: NodeName is where it runs.
                    type: string
                required:
                - address
                - key
                - nodeName
                type: object
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.revocation.lease
    served: true
    storage: true
    subresources:
      status: {}
