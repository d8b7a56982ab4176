{{- /* The manager has the last word, but a typo should fail here and not during an outage. */ -}}
{{- $known := .Files.Get "generated/settings.yaml" | fromYaml }}
{{- range $key, $value := .Values.settings }}
  {{- $name := get $known.spellings (regexReplaceAll "[-_ ]" (lower $key) "") }}
  {{- if not $name }}
    {{- fail (printf "settings.%s is not a setting; the settings are %s" $key (keys $known.checks | sortAlpha | join ", ")) }}
  {{- end }}
  {{- $check := get $known.checks $name }}
  {{- $entries := list }}
  {{- range $item := kindIs "slice" $value | ternary $value (list $value) }}
    {{- if kindIs "map" $item }}
      {{- range $driver, $method := $item }}{{ $entries = append $entries (printf "%s=%v" $driver $method) }}{{ end }}
    {{- else if not (kindIs "invalid" $item) }}
      {{- $entries = append $entries (kindIs "string" $item | ternary $item (toJson $item)) }}
    {{- end }}
  {{- end }}
  {{- if not (regexMatch $check.pattern (join "\n" $entries)) }}
    {{- fail (printf "settings.%s cannot be %s; expected %s" $key (toJson $value) $check.expects) }}
  {{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: unmoor-default-setting
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "unmoor.labels" "manager" | nindent 4 }}
data:
  default-setting.yaml: |
    {{- .Values.settings | default dict | toYaml | nindent 4 }}
