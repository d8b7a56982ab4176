{{- if .Values.metrics.authentication -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unmoor-metrics-reviewer
  labels:
    {{- include "unmoor.labels" "metrics" | nindent 4 }}
rules:
  {{- (.Files.Get "generated/rules.yaml" | fromYaml).reviewer.cluster | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unmoor-metrics-reviewer
  labels:
    {{- include "unmoor.labels" "metrics" | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: unmoor-metrics-reviewer
subjects:
  - kind: ServiceAccount
    name: unmoor-manager
    namespace: {{ quote .Release.Namespace }}
  {{- if and .Values.agent.enabled .Values.agent.metricsAddress }}
  - kind: ServiceAccount
    name: unmoor-agent
    namespace: {{ .Values.agent.namespace | default .Release.Namespace | quote }}
  {{- end }}
---
# Bind this to whoever scrapes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unmoor-metrics-reader
  labels:
    {{- include "unmoor.labels" "metrics" | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
