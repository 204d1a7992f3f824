{{- /* This is added to upstream's chart. */ -}}
apiVersion: v1
kind: Secret
metadata:
  name: kubecube-keys
  {{- if .Values.slipway.keys.password }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
data:
  {{- range $name, $value := .Values.slipway.keys }}
  {{ $name }}: {{ b64enc $value | toJson }}
  {{- end }}
