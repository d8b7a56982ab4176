{{- /* Helm cannot create an object in the release that brings its kind, so the manager makes the sets from this. */ -}}
{{- with .Values.fenceDeviceSets -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: unmoor-fence-device-sets
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "unmoor.labels" "manager" | nindent 4 }}
data:
  {{- range $name, $spec := . }}
  {{ quote $name }}: |
    {{- toYaml $spec | nindent 4 }}
  {{- end }}
{{- end }}
