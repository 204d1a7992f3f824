{{- /* A member's name, without the cluster's DNS domain, which the search path supplies. */ -}}
{{- define "backing.member" }}{{ .pod }}.{{ .root.Values.etcd.name }}.{{ .root.Release.Namespace }}.svc{{ end }}

{{- define "backing.endpoints" }}
{{- range $i := until (int .Values.etcd.members) }}
{{- if $i }},{{ end }}https://{{ include "backing.member" (dict "pod" (printf "%s-%d" $.Values.etcd.name $i) "root" $) }}:2379
{{- end }}
{{- end }}

{{- /* Pods get in with the label slipway/etcd-client. With etcd.certificate, they also need one from the CA in that Secret. */ -}}
{{- define "backing.etcd" -}}
{{- $name := .Values.etcd.name }}
{{- $labels := printf "{app.kubernetes.io/name: %s}" $name }}
{{- $scheme := ternary "http" "https" (empty .Values.etcd.certificate) }}
{{- $self := include "backing.member" (dict "pod" "$(POD)" "root" .) }}
{{- $peers := list }}
{{- range $i := until (int .Values.etcd.members) }}
{{- $pod := printf "%s-%d" $name $i }}
{{- $peers = append $peers (printf "%s=%s://%s:2380" $pod $scheme (include "backing.member" (dict "pod" $pod "root" $))) }}
{{ include "backing.volume" (dict "root" $ "claim" (print "data-" $pod) "turn" $i) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  clusterIP: None
  # Members must find each other before any of them can be ready.
  publishNotReadyAddresses: true
  selector: {{ $labels }}
  ports:
  - {name: client, port: 2379}
  - {name: peer, port: 2380}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
spec:
  podSelector:
    matchLabels: {{ $labels }}
  policyTypes: [Ingress]
  ingress:
  - from:
    - podSelector:
        matchLabels: {slipway/etcd-client: {{ $name }}}
    ports: [{port: 2379}]
  - from:
    - podSelector:
        matchLabels: {{ $labels }}
    ports: [{port: 2379}, {port: 2380}]
{{- if gt (int .Values.etcd.members) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ $labels }}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
spec:
  serviceName: {{ $name }}
  replicas: {{ .Values.etcd.members }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      {{- with .Values.certificates }}
      annotations: {slipway/certificates: {{ toJson . }}}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- include "backing.tolerations" . | nindent 6 }}
      {{- include "backing.pull-secrets" . | nindent 6 }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{ $labels }}
      containers:
      - name: etcd
        image: {{ .Values.etcd.image | toJson }}
        command:
        - etcd
        - --name=$(POD)
        - --data-dir=/data/etcd
        - --listen-client-urls={{ $scheme }}://0.0.0.0:2379
        - --listen-peer-urls={{ $scheme }}://0.0.0.0:2380
        - --listen-metrics-urls=http://0.0.0.0:2381
        - --advertise-client-urls={{ $scheme }}://{{ $self }}:2379
        - --initial-advertise-peer-urls={{ $scheme }}://{{ $self }}:2380
        - --initial-cluster={{ join "," $peers }}
        - --initial-cluster-token={{ .Release.Namespace }}.{{ $name }}
        - --auto-compaction-retention=1h
        {{- if .Values.etcd.certificate }}
        {{- range list "" "peer-" }}
        - --{{ . }}client-cert-auth
        - --{{ . }}cert-file=/pki/tls.crt
        - --{{ . }}key-file=/pki/tls.key
        - --{{ . }}trusted-ca-file=/pki/ca.crt
        {{- end }}
        - --peer-cert-allowed-cn={{ $name }}
        {{- end }}
        env:
        - name: POD
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        {{- if .Values.etcd.certificate }}
        # A peer's address changes with its pod, and DNS follows late. Its common name is checked instead.
        - {name: ETCD_EXPERIMENTAL_PEER_SKIP_CLIENT_SAN_VERIFICATION, value: "true"}
        {{- end }}
        ports:
        - {name: client, containerPort: 2379}
        - {name: peer, containerPort: 2380}
        readinessProbe:
          httpGet: {path: /health, port: 2381}
          periodSeconds: 2
          timeoutSeconds: 5
        {{- include "backing.tuning" (dig "tuning" "etcd" dict .Values.AsMap) | nindent 8 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
        volumeMounts:
        - {name: data, mountPath: /data}
      {{- with .Values.etcd.certificate }}
        - {name: pki, mountPath: /pki}
      volumes:
      - {name: pki, secret: {secretName: {{ . }}}}
      {{- end }}
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec:
      {{- include "backing.claim" . | nindent 6 }}
{{- end }}
