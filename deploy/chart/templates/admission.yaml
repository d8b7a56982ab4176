apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: unmoor-settings
  labels:
    {{- include "unmoor.labels" "admission" | nindent 4 }}
spec:
  {{- .Files.Get "generated/admission.yaml" | fromYaml | toYaml | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: unmoor-settings
  labels:
    {{- include "unmoor.labels" "admission" | nindent 4 }}
spec:
  policyName: unmoor-settings
  validationActions: [Deny]
---
# The manager reads only its own namespace, so one anywhere else would do nothing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: unmoor-namespace
  labels:
    {{- include "unmoor.labels" "admission" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [unmoor.io]
        apiVersions: ["*"]
        operations: [CREATE]
        resources: [settings, fencedevices, fencedevicesets]
  validations:
    - expression: request.namespace == "{{ .Release.Namespace }}"
      message: unmoor reads Settings, FenceDevices and FenceDeviceSets only in the namespace {{ .Release.Namespace }}; create it there
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: unmoor-namespace
  labels:
    {{- include "unmoor.labels" "admission" | nindent 4 }}
spec:
  policyName: unmoor-namespace
  validationActions: [Deny]
