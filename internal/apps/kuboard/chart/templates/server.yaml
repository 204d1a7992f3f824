{{- $labels := printf "app.kubernetes.io/name: kuboard, app.kubernetes.io/instance: %q" .Release.Name }}
{{- $settings := merge (dict "KUBOARD_ETCD_ENDPOINTS" (printf "%s-client.%s.svc:2379" .Values.etcd.name .Release.Namespace)) .Values.settings }}
# A member's own name does not exist until its pod has an address, and each DNS server remembers that for 30 seconds.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Values.etcd.name }}-client
spec:
  selector: {app.kubernetes.io/name: {{ .Values.etcd.name }}}
  ports: [{port: 2379}]
---
# Kept with the data, to which its key and password belong.
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name | toJson }}
  annotations:
    helm.sh/resource-policy: keep
    slipway/storage: {{ .Values.storage.summary | toJson }}
data:
  agentKey: {{ .Values.secret.agentKey | b64enc | toJson }}
  password: {{ .Values.secret.password | b64enc | toJson }}
{{- with .Values.secret.login }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $.Release.Name }}-login
data:
  {{- range $name, $value := . }}
  {{ $name }}: {{ $value | b64enc | toJson }}
  {{- end }}
{{- end }}
---
# In a pod's own list of variables, Kubernetes would expand any $(NAME) in the user's text.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | toJson }}
data: {{ toJson $settings }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name | toJson }}
spec:
  type: NodePort
  selector: { {{- $labels }}}
  ports:
  - {name: web, port: 80, nodePort: {{ .Values.ports.web }}}
  - {name: agent-tcp, port: 10081, protocol: TCP, nodePort: {{ .Values.ports.agent }}}
  - {name: agent-udp, port: 10081, protocol: UDP, nodePort: {{ .Values.ports.agent }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | toJson }}
spec:
  # Kuboard cannot run twice, not even during a rollout.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: { {{- $labels }}}
  template:
    metadata:
      labels: { {{- $labels }}, slipway/etcd-client: {{ .Values.etcd.name }}}
      annotations:
        slipway/settings: {{ printf "%s %v" (toJson $settings) .Values.secretsVersion | sha256sum | toJson }}
    spec:
      automountServiceAccountToken: false
      # The Services' own variables would begin with KUBOARD_ too.
      enableServiceLinks: false
      {{- include "backing.tolerations" . | nindent 6 }}
      containers:
      - name: kuboard
        image: {{ .Values.image | toJson }}
        envFrom:
        - configMapRef: {name: {{ .Release.Name | toJson }}}
        {{- if .Values.secret.login }}
        - secretRef: {name: {{ .Release.Name }}-login}
        {{- end }}
        env:
        - name: KUBOARD_AGENT_KEY
          valueFrom:
            secretKeyRef: {name: {{ .Release.Name | toJson }}, key: agentKey}
        # The spelling is Kuboard's.
        - name: KUBOARD_ADMIN_DERAULT_PASSWORD
          valueFrom:
            secretKeyRef: {name: {{ .Release.Name | toJson }}, key: password}
        ports:
        - {name: web, containerPort: 80}
        - {name: agent-tcp, containerPort: 10081, protocol: TCP}
        - {name: agent-udp, containerPort: 10081, protocol: UDP}
        readinessProbe:
          httpGet: {path: /kuboard-resources/version.json, port: web}
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          requests: {cpu: 20m, memory: 128Mi}
        volumeMounts:
        - {name: data, mountPath: /data}
      volumes:
      - name: data
        persistentVolumeClaim: {claimName: {{ .Release.Name }}-data}
