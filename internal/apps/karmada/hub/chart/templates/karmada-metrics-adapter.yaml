{{- if eq .Values.stage "karmada-metrics-adapter" }}
{{- template "extension" dict "root" . }}
{{- end }}
