{{- define "agent" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
spec:
  replicas: 1
  strategy: {type: Recreate}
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
      volumes:
      - {name: credentials, secret: {secretName: {{ .name }}}}
      containers:
      - name: {{ .name }}
        image: {{ toJson .agent.image }}
        securityContext: {allowPrivilegeEscalation: false}
        resources:
          requests: {cpu: 20m, memory: 32Mi}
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
{{- template "agent" dict "name" "karmada-agent" "agent" .Values.karmadaAgent }}
        command:
        - /bin/karmada-agent
        - --karmada-kubeconfig=/credentials/kubeconfig
        - --leader-elect=false
        - --cluster-name={{ .Values.name }}
        # It exits unless these two are what the Cluster has.
        - {{ print "--cluster-api-endpoint=" .Values.endpoint | toJson }}
        - {{ print "--proxy-server-address=" .Values.proxyURL | toJson }}
      serviceAccountName: karmada-agent
{{- with .Values.proxyAgent }}
{{- template "agent" dict "name" "proxy-agent" "agent" . }}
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
