{{- /* Registers a server of the outer cluster in Karmada's API. It takes the root, the server's name, and its APIs as VERSION.GROUP. */ -}}
{{- define "api-services" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
spec:
  type: ExternalName
  externalName: {{ .name }}.{{ .root.Values.hostNamespace }}.svc
{{- range $api := .apis }}
{{- $parts := splitn "." 2 $api }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: {{ $api }}
spec:
  group: {{ $parts._1 }}
  version: {{ $parts._0 }}
  groupPriorityMinimum: 2000
  versionPriority: 10
  caBundle: {{ b64enc $.root.Values.ca }}
  service: {namespace: karmada-system, name: {{ $.name }}}
{{- end }}
{{- end }}

{{- /* Takes a name, a ClusterRole, and the kind and the name of a subject. */ -}}
{{- define "binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ index . 0 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ index . 1 }}}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 2 }}, name: {{ index . 3 | toJson }}}
{{- end }}
