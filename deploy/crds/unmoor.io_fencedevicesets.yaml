---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: fencedevicesets.unmoor.io
spec:
  group: unmoor.io
  names:
    categories:
    - unmoor
    kind: FenceDeviceSet
    listKind: FenceDeviceSetList
    plural: fencedevicesets
    singular: fencedeviceset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.devices
      name: Devices
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: FenceDeviceSet keeps a FenceDevice for each node whose machine
          is found at its addresses.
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
            description: Spec says where the machines are, and which nodes are to
              have a device.
            properties:
              addresses:
                description: |-
                  Addresses are those of BMCs, in any order, or the endpoints of one platform, which are tried in turn. Each is
                  redfish://HOST/PATH, ipmi://HOST:PORT, proxmox://HOST:PORT, vsphere://VCENTER or aws://REGION.
                items:
                  maxLength: 1024
                  type: string
                maxItems: 5000
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              afterFailover:
                default: PowerOn
                description: AfterFailover is PowerOn or StayOff.
                enum:
                - PowerOn
                - StayOff
                type: string
              allowRSAKeyExchange:
                description: AllowRSAKeyExchange also offers TLS cipher suites without
                  forward secrecy, for a device that has no others.
                type: boolean
              caBundle:
                description: |-
                  CABundle holds the certificates to trust, as PEM: a CA's, or the device's own, whose names and dates are
                  then not checked. If it is empty, the system's roots are trusted.
                maxLength: 65536
                type: string
              credentialsSecretName:
                description: |-
                  CredentialsSecretName names a Secret in the same namespace, with the keys username and password. For Proxmox, those
                  are an API token's ID and secret, and for AWS an access key's. Without it, aws:// uses the manager's own identity.
                maxLength: 253
                minLength: 1
                type: string
              insecureSkipVerify:
                description: InsecureSkipVerify accepts any certificate.
                type: boolean
              nodeSelector:
                description: NodeSelector chooses the nodes. If it is empty, all are
                  chosen.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              powerOff:
                description: |-
                  PowerOff allows unmoor to switch the machine. If it is false, unmoor only reads whether the machine is off.
                  The default is false for aws://, and otherwise true.
                type: boolean
            required:
            - addresses
            type: object
          status:
            description: Status is what the manager last found.
            properties:
              conditions:
                description: Conditions holds Ready, which is True while every chosen
                  node has a FenceDevice. Each of those has a condition of its own.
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
              devices:
                description: Devices counts the FenceDevices that the set keeps.
                type: integer
              unmatchedAddresses:
                description: UnmatchedAddresses holds the first 100 that lead to no
                  chosen node.
                items:
                  description: Unmatched is an address with no node, or a node with
                    no machine.
                  properties:
                    message:
                      description: Message says more.
                      type: string
                    name:
                      description: Name is the node's, or the address. An address
                        that cannot be read is given by its position, since it may
                        hold a password.
                      type: string
                    reason:
                      description: Reason is the cause, in one word.
                      type: string
                  required:
                  - message
                  - name
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              unmatchedNodes:
                description: UnmatchedNodes holds the first 100 chosen nodes that
                  have no FenceDevice.
                items:
                  description: Unmatched is an address with no node, or a node with
                    no machine.
                  properties:
                    message:
                      description: Message says more.
                      type: string
                    name:
                      description: Name is the node's, or the address. An address
                        that cannot be read is given by its position, since it may
                        hold a password.
                      type: string
                    reason:
                      description: Reason is the cause, in one word.
                      type: string
                  required:
                  - message
                  - name
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
