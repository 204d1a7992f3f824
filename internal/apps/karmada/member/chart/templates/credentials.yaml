{{- /* In the member: how karmada-agent logs in to Karmada. */ -}}
{{- if eq .Values.part "credentials" }}
{{- template "namespace" "karmada-system" }}
---
apiVersion: v1
kind: Secret
metadata: {namespace: karmada-system, name: karmada-agent}
data: {kubeconfig: {{ .Values.secret.kubeconfig | b64enc | toJson }}}
{{- end }}
