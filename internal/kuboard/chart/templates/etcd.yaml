{{- $peers := list }}
{{- range $i := until (int .Values.etcd.members) }}
{{- $pod := printf "%s-etcd-%d" $.Release.Name $i }}
{{- $peers = append $peers (printf "%s=http://%s:2380" $pod (include "member" (dict "pod" $pod "root" $))) }}
{{- end }}
{{- $self := include "member" (dict "pod" "$(POD)" "root" .) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-etcd
spec:
  clusterIP: None
  # Members must find each other before any of them can be ready.
  publishNotReadyAddresses: true
  selector: {{ include "etcd" . }}
  ports:
  - {name: client, port: 2379}
  - {name: peer, port: 2380}
---
# Kuboard knows no way to log in to etcd, so this is all that guards its data.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-etcd
spec:
  podSelector:
    matchLabels: {{ include "etcd" . }}
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: {{ include "server" . }}
    ports: [{port: 2379}]
  - from:
    - podSelector:
        matchLabels: {{ include "etcd" . }}
    ports: [{port: 2379}, {port: 2380}]
{{- if gt (int .Values.etcd.members) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-etcd
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ include "etcd" . }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-etcd
spec:
  serviceName: {{ .Release.Name }}-etcd
  replicas: {{ .Values.etcd.members }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ include "etcd" . }}
  template:
    metadata:
      labels: {{ include "etcd" . }}
    spec:
      {{- include "pod" . | nindent 6 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{ include "etcd" . }}
      containers:
      - name: etcd
        image: {{ .Values.etcd.image | toJson }}
        command:
        - etcd
        - --name=$(POD)
        - --data-dir=/data/etcd
        - --listen-client-urls=http://0.0.0.0:2379
        - --listen-peer-urls=http://0.0.0.0:2380
        - --listen-metrics-urls=http://0.0.0.0:2381
        - --advertise-client-urls=http://{{ $self }}:2379
        - --initial-advertise-peer-urls=http://{{ $self }}:2380
        - --initial-cluster={{ join "," $peers }}
        - --initial-cluster-token={{ .Release.Namespace }}.{{ .Release.Name }}
        - --auto-compaction-retention=1h
        env:
        - name: POD
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        ports:
        - {name: client, containerPort: 2379}
        - {name: peer, containerPort: 2380}
        readinessProbe:
          httpGet: {path: /health, port: 2381}
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          requests: {cpu: 20m, memory: 64Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
        volumeMounts:
        - {name: data, mountPath: /data}
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec:
      {{- include "claim" . | nindent 6 }}
