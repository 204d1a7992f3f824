{{- if eq .Values.stage "karmada-etcd" }}
{{ include "backing.etcd" . }}
{{- end }}
