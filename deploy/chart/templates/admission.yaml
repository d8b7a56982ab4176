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
