---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: settings.unmoor.io
spec:
  group: unmoor.io
  names:
    categories:
    - unmoor
    kind: Setting
    listKind: SettingList
    plural: settings
    singular: setting
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .value
      name: Value
      type: string
    - jsonPath: .status.applied
      name: Applied
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Warning")].reason
      name: Warning
      type: string
    - jsonPath: .status.understood
      name: Understood
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Setting is one of unmoor's settings. The object's name says which. The manager
          reads Settings in its own namespace, and creates missing ones with their defaults.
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
          status:
            description: Status says how the manager read the value.
            properties:
              applied:
                description: Applied is true when the value was understood and is
                  in force.
                type: boolean
              conditions:
                description: Conditions are Applied, which says why a value was refused,
                  and Warning.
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
              configMapUID:
                description: |-
                  ConfigMapUID is the ConfigMap that FromConfigMap speaks of. A new one, as a new
                  install makes it, overwrites this Setting whatever its value.
                type: string
              default:
                description: Default is the setting's default, as the manager that
                  last read the value knew it.
                type: string
              driversWithoutFencing:
                description: DriversWithoutFencing lists the drivers that a NoFencing
                  warning is about.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              fromConfigMap:
                description: |-
                  FromConfigMap is the value last taken from the default-setting ConfigMap.
                  The ConfigMap overwrites this Setting only when its value differs from this one.
                type: string
              understood:
                description: Understood is the value in its canonical form.
                type: string
            type: object
          value:
            description: |-
              Value is read as people type it: a string, boolean, number or list, in any
              letter case. A change applies at once.
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
    subresources:
      status: {}
