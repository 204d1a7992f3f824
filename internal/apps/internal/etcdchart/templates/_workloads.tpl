{{- define "backing.tolerations" -}}
{{- if .Values.storage.nodes -}}
# The user has chosen the nodes, and may have chosen servers.
tolerations:
- {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
- {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
{{- end }}
{{- end }}

{{- define "backing.pull-secrets" -}}
{{- with .Values.pullSecrets -}}
imagePullSecrets:
{{- range . }}
- name: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- /* Takes what the user has set for a program, and gives its container's resources and further flags. */ -}}
{{- define "backing.tuning" -}}
resources: {{ merge (deepCopy (.resources | default dict)) (dict "requests" (dict "cpu" "20m" "memory" "64Mi")) | toJson }}
{{- with .args }}
args: {{ toJson . }}
{{- end }}
{{- end }}
