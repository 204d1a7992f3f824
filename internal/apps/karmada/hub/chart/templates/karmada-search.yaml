{{- if eq .Values.stage "karmada-search" }}
{{- template "extension" dict "root" . "etcd" true }}
{{- end }}
