{{- /* In the member: how karmada-agent logs in to Karmada, and to its registry. */ -}}
{{- if eq .Values.part "credentials" }}
{{- template "namespace" "karmada-system" }}
---
apiVersion: v1
kind: Secret
metadata: {namespace: karmada-system, name: karmada-agent}
data: {kubeconfig: {{ .Values.secret.kubeconfig | b64enc | toJson }}}
{{- if .Values.with.pullSecret }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/dockerconfigjson
metadata: {namespace: karmada-system, name: karmada-image-pull}
data: {.dockerconfigjson: {{ .Values.secret.pullLogins | b64enc | toJson }}}
{{- end }}
{{- end }}
