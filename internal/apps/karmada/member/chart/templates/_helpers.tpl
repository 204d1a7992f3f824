{{- define "namespace" }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ . }}
{{- end }}

{{- /* Takes a namespace, a name, and optionally annotations. */ -}}
{{- define "account" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: {{ .namespace }}, name: {{ .name }}, annotations: {{ toJson .notes }}}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {namespace: {{ .namespace }}, name: {{ .name }}, annotations: {kubernetes.io/service-account.name: {{ .name }}}}
{{- end }}

{{- /* Takes a name, a subject, and optionally a namespace. It ends where the role's rules go. */ -}}
{{- define "role" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := toJson (pick . "name" "namespace") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ toJson .name }}}
subjects: [{{ toJson .subject }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ $metadata }}
rules:
{{- end }}

{{- /* Takes the name of a Deployment, and keeps its pods on different nodes, of those that they can use. */ -}}
{{- define "spread" }}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        nodeTaintsPolicy: Honor
        labelSelector:
          matchLabels: {app.kubernetes.io/name: {{ . }}}
{{- end }}

{{- define "pull-secrets" }}
      {{- with .Values.pullSecrets }}
      imagePullSecrets:
      {{- range . }}
      - name: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}
