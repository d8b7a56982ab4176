---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: containerrecreaterequests.unmoor.io
spec:
  group: unmoor.io
  names:
    categories:
    - unmoor
    kind: ContainerRecreateRequest
    listKind: ContainerRecreateRequestList
    plural: containerrecreaterequests
    shortNames:
    - crr
    singular: containerrecreaterequest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Succeeded")].reason
      name: Reason
      type: string
    - jsonPath: .spec.podName
      name: Pod
      type: string
    - jsonPath: .status.nodeName
      name: Node
      type: string
    - jsonPath: .status.waitingBehind
      name: Behind
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ContainerRecreateRequest restarts containers of one pod in place. The pod keeps its
          address and its mounted volumes. Requests for one pod run one at a time, oldest first.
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
            description: Spec says what to restart. It cannot be changed.
            properties:
              activeDeadlineSeconds:
                description: ActiveDeadlineSeconds, counted from the request's creation,
                  is when unfinished containers fail.
                format: int64
                maximum: 2147483647
                minimum: 3
                type: integer
              containers:
                description: Containers are stopped in this order. Native sidecars
                  may be among them.
                items:
                  description: RecreateContainer names one container.
                  properties:
                    name:
                      description: Name is the container's name in the pod.
                      maxLength: 63
                      type: string
                    ports:
                      description: Ports is accepted and ignored.
                      x-kubernetes-preserve-unknown-fields: true
                    preStop:
                      description: 'PreStop is accepted for OpenKruise''s sake, and
                        ignored: hooks come from the Pod.'
                      x-kubernetes-preserve-unknown-fields: true
                    statusContext:
                      description: StatusContext is accepted and ignored.
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  type: object
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              podName:
                description: PodName is the pod, in the request's namespace.
                maxLength: 253
                minLength: 1
                type: string
              strategy:
                description: Strategy says how.
                properties:
                  failurePolicy:
                    description: FailurePolicy is Fail, the default, to give up at
                      the first container that fails, or Ignore to go on.
                    enum:
                    - Fail
                    - Ignore
                    type: string
                  forceRecreate:
                    description: ForceRecreate also stops a container that has restarted
                      since the request was made.
                    type: boolean
                  minStartedSeconds:
                    description: MinStartedSeconds is how long a new container must
                      have run, and then be ready, to count as recreated.
                    format: int32
                    minimum: 0
                    type: integer
                  orderedRecreate:
                    description: OrderedRecreate stops a container only when the one
                      before it has been recreated, not just stopped.
                    type: boolean
                  terminationGracePeriodSeconds:
                    description: |-
                      TerminationGracePeriodSeconds is the time for the preStop hook and the stop together. The
                      stop always gets 2 s. The default is the pod's.
                    format: int64
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  unreadyGracePeriodSeconds:
                    description: |-
                      UnreadyGracePeriodSeconds is how long the pod is not Ready before the first stop. On a pod
                      without the readiness gate unmoor.io/container-ready it is only a delay.
                    format: int64
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                type: object
              ttlSecondsAfterFinished:
                description: TTLSecondsAfterFinished is how long after its completion
                  the request is deleted. Without it, it stays.
                format: int32
                minimum: 0
                type: integer
            required:
            - containers
            - podName
            type: object
            x-kubernetes-validations:
            - message: the spec is immutable; create another request
              rule: self == oldSelf
          status:
            description: Status is the request's progress.
            properties:
              completionTime:
                description: CompletionTime is when the request became Completed.
                format: date-time
                type: string
              conditions:
                description: Conditions has Succeeded, with the reason.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              containerRecreateStates:
                description: ContainerRecreateStates has an entry for each container.
                items:
                  description: ContainerState is one container's progress.
                  properties:
                    acceptedAt:
                      description: AcceptedAt is when the agent took that up.
                      format: date-time
                      type: string
                    containerID:
                      description: ContainerID is the instance to replace. No other
                        is ever stopped, however often a stop is tried.
                      type: string
                    isKilled:
                      description: IsKilled is true if this request stopped the container.
                      type: boolean
                    message:
                      description: Message gives the particulars.
                      type: string
                    name:
                      description: Name is the container's name.
                      type: string
                    newContainerID:
                      description: NewContainerID is the instance that took its place.
                      type: string
                    orderedAt:
                      description: OrderedAt is when the manager asked the agent to
                        stop it.
                      format: date-time
                      type: string
                    phase:
                      description: Phase is Pending, Recreating, Succeeded or Failed.
                      type: string
                    reason:
                      description: Reason says in one word why the container failed.
                      type: string
                    restartCount:
                      description: RestartCount is that instance's.
                      format: int32
                      type: integer
                    startedAt:
                      description: StartedAt is when that one was first seen running.
                      format: date-time
                      type: string
                    stoppedAt:
                      description: StoppedAt is when it was known to have stopped.
                      format: date-time
                      type: string
                  required:
                  - name
                  - phase
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              message:
                description: Message says what is happening, or what went wrong.
                type: string
              nodeName:
                description: NodeName is that pod's node, whose agent stops the containers.
                type: string
              phase:
                description: Phase is Pending, Recreating or Completed. The condition
                  Succeeded tells success from failure.
                type: string
              podUID:
                description: PodUID is the pod that had the name when the request
                  was admitted.
                type: string
              unreadyAt:
                description: UnreadyAt is when unreadyGracePeriodSeconds began.
                format: date-time
                type: string
              waitingBehind:
                description: WaitingBehind names the request that runs for the pod,
                  while this one is queued.
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.podName
    - jsonPath: .status.nodeName
    served: true
    storage: true
    subresources:
      status: {}
