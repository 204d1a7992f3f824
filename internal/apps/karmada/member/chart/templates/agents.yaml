{{- /* Takes the root, a name, that agent's values, and optionally the user's tuning. It ends in the container's fields. */ -}}
{{- define "agent" }}
{{- $replicas := .root.Values.replicas }}
{{- $tuning := .tuning | default dict }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
spec:
  {{- if $replicas }}
  replicas: {{ int $replicas }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  # An agent has no readiness probe. One that rejects its flags exits in this time, before the next is replaced.
  minReadySeconds: 10
  {{- else }}
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ .name }}}
      annotations: {slipway/credentials: {{ toJson .agent.credentials }}}
    spec:
      enableServiceLinks: false
      # proxy-agent exits only on a second SIGTERM.
      terminationGracePeriodSeconds: 2
      securityContext: {runAsUser: 65532, runAsGroup: 65532, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
      {{- if $replicas }}
      {{- template "spread" .name }}
      {{- end }}
      {{- template "pull-secrets" .root }}
      {{- with .root.Values.hubAddresses }}
      hostAliases:
      {{- range . }}
      - {ip: {{ toJson . }}, hostnames: [karmada-apiserver, karmada-proxy-server]}
      {{- end }}
      {{- end }}
      volumes:
      - {name: credentials, secret: {secretName: {{ .name }}}}
      containers:
      - name: {{ .name }}
        image: {{ toJson .agent.image }}
        securityContext: {allowPrivilegeEscalation: false}
        resources: {{ merge (deepCopy ($tuning.resources | default dict)) (dict "requests" (dict "cpu" "20m" "memory" "32Mi")) | toJson }}
        {{- with $tuning.args }}
        args: {{ toJson . }}
        {{- end }}
        volumeMounts:
        - {name: credentials, mountPath: /credentials, readOnly: true}
{{- end }}

{{- if eq .Values.part "agents" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: karmada-agent
{{- template "role" dict "name" "karmada-agent" "subject" (dict "kind" "ServiceAccount" "namespace" .Release.Namespace "name" "karmada-agent") }}
- {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
- {nonResourceURLs: ["*"], verbs: [get]}
{{- template "agent" dict "root" . "name" "karmada-agent" "agent" .Values.karmadaAgent "tuning" .Values.tuning }}
        command:
        - /bin/karmada-agent
        - --karmada-kubeconfig=/credentials/kubeconfig
        - --leader-elect={{ not (empty .Values.replicas) }}
        {{- if .Values.replicas }}
        # The Lease is in Karmada, where this is the only namespace of the agent's own.
        - --leader-elect-resource-namespace=karmada-es-{{ .Values.name }}
        {{- end }}
        - --cluster-name={{ .Values.name }}
        # It exits unless these two are what the Cluster has.
        - {{ print "--cluster-api-endpoint=" .Values.endpoint | toJson }}
        - {{ print "--proxy-server-address=" .Values.proxyURL | toJson }}
      serviceAccountName: karmada-agent
{{- with .Values.proxyAgent }}
{{- template "agent" dict "root" $ "name" "proxy-agent" "agent" . }}
        args:
        - {{ print "--proxy-server-host=" .host | toJson }}
        - --proxy-server-port={{ .port }}
        - {{ print "--agent-identifiers=host=" .identifier | toJson }}
        - --ca-cert=/credentials/ca.crt
        - --agent-cert=/credentials/tls.crt
        - --agent-key=/credentials/tls.key
        - --keepalive-time=1m
        - --sync-interval-cap=5s
      automountServiceAccountToken: false
{{- end }}
{{- end }}
