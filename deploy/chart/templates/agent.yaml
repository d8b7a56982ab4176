{{- /* An upgrade with --reuse-values may have no such key. */ -}}
{{- $watchdog := .Values.agent.watchdog | default (dict "enabled" false) }}
{{- if and $watchdog.enabled (not .Values.agent.enabled) }}
{{- fail "agent.watchdog.enabled needs agent.enabled too, since it is the agent that feeds the watchdog" }}
{{- end }}
{{- if .Values.agent.enabled -}}
{{- $namespace := .Values.agent.namespace | default .Release.Namespace }}
{{- $socket := trimPrefix "unix://" .Values.agent.runtimeSocket }}
{{- /* The socket's directory is mounted, because a runtime that restarts makes a new socket. */ -}}
{{- $directory := $socket | empty | ternary "/run" (dir $socket) -}}
{{ include "unmoor.rbac" (list . "agent" $namespace) }}
---
# RBAC cannot tie a service account to one node. This does, by the node in its pod's token.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: unmoor-agent
  labels:
    {{- include "unmoor.labels" "agent" | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [unmoor.io]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [containerrecreaterequests/status]
  matchConditions:
    - name: an-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ $namespace }}:unmoor-agent"
  validations:
    - expression: >-
        oldObject.?status.?nodeName.orValue("") in request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([])
      message: an agent may write only its own node's requests
      reason: Forbidden
    - expression: >-
        object.?status.?nodeName == oldObject.?status.?nodeName && object.?status.?podUID == oldObject.?status.?podUID &&
        object.?status.?phase == oldObject.?status.?phase
      message: only the manager sets a request's node, pod and phase
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: unmoor-agent
  labels:
    {{- include "unmoor.labels" "agent" | nindent 4 }}
spec:
  policyName: unmoor-agent
  validationActions: [Deny]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: unmoor-agent
  namespace: {{ quote $namespace }}
  labels:
    {{- include "unmoor.labels" "agent" | nindent 4 }}
spec:
  {{- if $watchdog.enabled }}
  # The other nodes take a new voter on before the next one goes.
  minReadySeconds: 5
  {{- end }}
  selector:
    matchLabels:
      {{- include "unmoor.labels" "agent" | nindent 6 }}
  template:
    metadata:
      {{- include "unmoor.podMetadata" (list "agent" .Values.agent.podLabels .Values.agent.podAnnotations) | nindent 6 }}
    spec:
      serviceAccountName: unmoor-agent
      priorityClassName: {{ include "unmoor.agentPriorityClass" . | quote }}
      # An httpGet hook must reach the pod as the kubelet would, whatever its network policy.
      hostNetwork: true
      {{- if $watchdog.enabled }}
      # Only from here can the agent restart a machine whose watchdog has failed to reset it.
      hostPID: true
      {{- end }}
      securityContext:
        # The runtime's socket belongs to root, and SELinux keeps ordinary containers from it.
        runAsUser: 0
        seLinuxOptions:
          type: spc_t
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        {{- include "unmoor.agentNodes" . | nindent 8 }}
      tolerations:
        {{- dig "tolerations" (list (dict "operator" "Exists")) .Values.agent | toYaml | nindent 8 }}
      {{- with .Values.agent.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- include "unmoor.pullSecrets" . | nindent 6 }}
      containers:
        - name: agent
          {{- include "unmoor.container" (list . .Values.agent.resources) | nindent 10 }}
          args:
            - agent
            - --log-format={{ .Values.logFormat }}
            - --host-root=/host
            {{- if $watchdog.enabled }}
            - --await-runtime
            {{- end }}
            {{- with $socket }}
            - --runtime-socket={{ . }}
            {{- end }}
            {{- with .Values.agent.metricsAddress }}
            - --metrics-address={{ . }}
            {{- if $.Values.metrics.authentication }}
            - --metrics-authentication
            {{- end }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          volumeMounts:
            - name: runtime
              mountPath: /host{{ $directory }}
              readOnly: true
              # Without this, the pod would keep the node's later unmounts below it from taking effect.
              mountPropagation: HostToContainer
            {{- if not $socket }}
            - name: snaps
              mountPath: /host/var/snap
              readOnly: true
              mountPropagation: HostToContainer
            {{- end }}
        {{- if $watchdog.enabled }}
        # This is a process of its own, so that nothing that goes wrong in the other resets the node.
        - name: watchdog
          {{- include "unmoor.container" (list . $watchdog.resources "privileged") | nindent 10 }}
          args:
            - watchdog
            - --log-format={{ .Values.logFormat }}
            - --host-root=/host
            - {{ print "--device=" $watchdog.device | quote }}
            - --device-timeout={{ $watchdog.timeout | default "5s" }}
            - --port={{ $watchdog.port }}
            - --reboot
            {{- if $watchdog.allowUnreliable }}
            - --allow-unreliable
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            # By default it takes 45 s to notice a connection to an API server that has died.
            - name: HTTP2_READ_IDLE_TIMEOUT_SECONDS
              value: "3"
            - name: HTTP2_PING_TIMEOUT_SECONDS
              value: "3"
          ports:
            - name: votes
              containerPort: {{ $watchdog.port }}
              protocol: UDP
          volumeMounts:
            - name: watchdog
              mountPath: {{ print "/host" (dir $watchdog.device) | quote }}
              mountPropagation: HostToContainer
            - name: system-bus
              mountPath: /host/run/dbus
              readOnly: true
            - name: systemd
              mountPath: /host/run/systemd
              readOnly: true
              mountPropagation: HostToContainer
            - name: watchdog-state
              mountPath: /host/var/lib/unmoor
        {{- end }}
      volumes:
        {{- if $watchdog.enabled }}
        # systemd tells of a shutdown here, while there is still a network over which to disarm.
        - name: system-bus
          hostPath:
            path: /run/dbus
            type: DirectoryOrCreate
        # This shows whether systemd runs. No other system's bus is touched.
        - name: systemd
          hostPath:
            path: /run/systemd
            type: DirectoryOrCreate
        # A watchdog's failure is kept here over the restart that follows it.
        - name: watchdog-state
          hostPath:
            path: /var/lib/unmoor
            type: DirectoryOrCreate
        # The directory is mounted, so that a node with no device says so, and votes all the same.
        - name: watchdog
          hostPath:
            path: {{ dir $watchdog.device | quote }}
            type: DirectoryOrCreate
        {{- end }}
        {{- if not $socket }}
        # MicroK8s keeps its socket here, and not below /run.
        - name: snaps
          hostPath:
            path: /var/snap
            type: DirectoryOrCreate
        {{- end }}
        - name: runtime
          hostPath:
            path: {{ $directory }}
            type: {{ $watchdog.enabled | ternary "DirectoryOrCreate" "Directory" }}
{{- end }}
