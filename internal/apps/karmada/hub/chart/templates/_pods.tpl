{{- /* Takes the root, a name, and optionally etcd (a client of it) and alone (only one may work at a time). It ends in the pod's spec. */ -}}
{{- define "deployment" }}
{{- $replicas := int (.root.Values.replicas | default 1) }}
{{- if gt $replicas 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .name }}}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
spec:
  replicas: {{ $replicas }}
  {{- if gt $replicas 1 }}
  # With no surge, a new pod takes the node of the old one, so that the replicas stay apart.
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  # In this time, agents find a new proxy-server, and a program that rejects its flags exits.
  minReadySeconds: 10
  {{- else if .alone }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ .name }}{{ if .etcd }}, slipway/etcd-client: karmada-etcd{{ end }}}
      annotations: {slipway/certificates: {{ .root.Values.certificates | toJson }}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext: {runAsUser: 65532, runAsGroup: 65532, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      {{- include "backing.tolerations" .root | nindent 6 }}
      {{- include "backing.pull-secrets" .root | nindent 6 }}
      {{- if gt $replicas 1 }}
      topologySpreadConstraints:
      {{- range $key, $rule := dict "kubernetes.io/hostname" "DoNotSchedule" "topology.kubernetes.io/zone" "ScheduleAnyway" }}
      - topologyKey: {{ $key }}
        maxSkew: 1
        whenUnsatisfiable: {{ $rule }}
        # A node that the pods cannot use, such as a dead one, does not count.
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels: {app.kubernetes.io/name: {{ $.name }}}
      {{- end }}
      {{- end }}
{{- end }}

{{- /* Takes the root and a program. */ -}}
{{- define "container" }}
      - name: {{ .program }}
        image: {{ index .root.Values.images .program | toJson }}
        securityContext: {allowPrivilegeEscalation: false}
        {{- include "backing.tuning" (dig "tuning" .program dict .root.Values.AsMap) | nindent 8 }}
{{- end }}

{{- /* Takes a scheme, a port and a path. */ -}}
{{- define "readiness" }}
        readinessProbe:
          httpGet: {scheme: {{ index . 0 }}, port: {{ index . 1 }}, path: {{ index . 2 }}}
          periodSeconds: 2
          timeoutSeconds: 10
          failureThreshold: 10
{{- end }}

{{- /* These two take the same dict, from a folder under /pki to the Secret that fills it. */ -}}
{{- define "mounts" }}
        volumeMounts:
        {{- range $folder, $secret := . }}
        - {name: {{ $folder }}, mountPath: /pki/{{ $folder }}, readOnly: true}
        {{- end }}
{{- end }}

{{- define "volumes" }}
      volumes:
      {{- range $folder, $secret := . }}
      - name: {{ $folder }}
        {{- if eq $folder "config" }}
        configMap: {name: karmada-config}
        {{- else if kindIs "slice" $secret }}
        secret:
          secretName: karmada-authorities
          items:
          {{- range $secret }}
          - {key: {{ . }}, path: {{ . }}}
          {{- end }}
        {{- else }}
        secret: {secretName: {{ $secret }}}
        {{- end }}
      {{- end }}
{{- end }}

{{- /* Takes a name, a port and its target, and optionally the app behind it and a NodePort. */ -}}
{{- define "service" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
spec:
  type: {{ ternary "ClusterIP" "NodePort" (empty .nodePort) }}
  selector: {app.kubernetes.io/name: {{ .app | default .name }}}
  ports:
  - {port: {{ .port }}, targetPort: {{ .target }}{{ with .nodePort }}, nodePort: {{ int . }}{{ end }}}
{{- end }}

{{- define "etcd-flags" }}
        - --etcd-servers={{ include "backing.endpoints" . }}
        - --etcd-cafile=/pki/etcd/ca.crt
        - --etcd-certfile=/pki/etcd/tls.crt
        - --etcd-keyfile=/pki/etcd/tls.key
{{- end }}

{{- define "leader-flag" }}
        - --leader-elect={{ not (empty .Values.replicas) }}
{{- end }}

{{- define "estimator-flags" }}
        - --scheduler-estimator-service-namespace={{ .Release.Namespace }}
        - --scheduler-estimator-service-prefix={{ .Values.estimatorPrefix }}
        - --scheduler-estimator-ca-file=/pki/estimator/ca.crt
        - --scheduler-estimator-cert-file=/pki/estimator/tls.crt
        - --scheduler-estimator-key-file=/pki/estimator/tls.key
{{- end }}
