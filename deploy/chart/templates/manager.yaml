{{ include "unmoor.rbac" (list . "manager" .Release.Namespace) }}
{{- if or (not .Values.priorityClassName) (and .Values.agent.enabled (not .Values.agent.priorityClassName)) }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: unmoor
  labels:
    {{- include "unmoor.labels" "manager" | nindent 4 }}
# The highest that is open to workloads. Some clusters keep the system classes to kube-system.
value: 1000000000
description: unmoor must keep running when a lost node leaves the cluster short of room.
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: unmoor-manager
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "unmoor.labels" "manager" | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "unmoor.labels" "manager" | nindent 6 }}
  strategy:
    # A cluster of two nodes has no place for a third replica.
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      {{- include "unmoor.podMetadata" (list "manager" .Values.podLabels .Values.podAnnotations) | nindent 6 }}
    spec:
      serviceAccountName: unmoor-manager
      priorityClassName: {{ .Values.priorityClassName | default "unmoor" | quote }}
      {{- include "unmoor.pod" . | nindent 6 }}
      affinity:
        {{- include "unmoor.managerAffinity" . | nindent 8 }}
      containers:
        - name: manager
          {{- include "unmoor.container" (list . .Values.resources) | nindent 10 }}
          args:
            - manager
            - --namespace={{ .Release.Namespace }}
            - --log-format={{ .Values.logFormat }}
            - --health-address=:8081
            - --metrics-address=:8080
            {{- if (.Values.agent.watchdog).enabled }}
            {{- $labels := list }}
            {{- range $key, $value := include "unmoor.agentNodes" . | fromYaml }}
            {{- $labels = print $key "=" $value | append $labels }}
            {{- end }}
            - {{ join "," $labels | print "--watchdog-nodes=" | quote }}
            {{- with .Values.agent.watchdog.topologyKey }}
            - {{ print "--watchdog-topology-key=" . | quote }}
            {{- end }}
            {{- end }}
            {{- if .Values.metrics.authentication }}
            - --metrics-authentication
            {{- end }}
            {{- if .Values.metrics.tlsSecret }}
            - --metrics-cert-file=/metrics-tls/tls.crt
            - --metrics-key-file=/metrics-tls/tls.key
            {{- end }}
          {{- with .Values.env }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
            - name: health
              containerPort: 8081
          readinessProbe:
            httpGet:
              path: /readyz
              port: health
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet:
              path: /healthz
              port: health
            timeoutSeconds: 5
      {{- with .Values.metrics.tlsSecret }}
          volumeMounts:
            - name: metrics-tls
              mountPath: /metrics-tls
              readOnly: true
      volumes:
        - name: metrics-tls
          secret:
            secretName: {{ quote . }}
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: unmoor-manager
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "unmoor.labels" "manager" | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "unmoor.labels" "manager" | nindent 6 }}
