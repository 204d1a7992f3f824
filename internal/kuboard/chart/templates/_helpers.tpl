{{- define "selector" -}}
{app.kubernetes.io/instance: {{ .release | toJson }}, app.kubernetes.io/name: {{ .part }}}
{{- end }}

{{- define "server" }}{{ include "selector" (dict "release" .Release.Name "part" "kuboard") }}{{ end }}

{{- define "etcd" }}{{ include "selector" (dict "release" .Release.Name "part" "kuboard-etcd") }}{{ end }}

{{- /* The name of an etcd member, without the cluster's DNS domain, which the search path supplies. */ -}}
{{- define "member" }}{{ .pod }}.{{ .root.Release.Name }}-etcd.{{ .root.Release.Namespace }}.svc{{ end }}

{{- define "pod" -}}
automountServiceAccountToken: false
# The Services' own variables would begin with KUBOARD_ too.
enableServiceLinks: false
{{- if .Values.storage.nodes }}
# The user has chosen the nodes, and may have chosen servers.
tolerations:
- {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
- {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
{{- end }}
{{- end }}

{{- define "claim" -}}
accessModes: [ReadWriteOnce]
resources:
  requests: {storage: {{ .Values.storage.size | toJson }}}
{{- if .Values.storage.nodes }}
storageClassName: ""
{{- else if .Values.storage.class }}
storageClassName: {{ .Values.storage.class | toJson }}
{{- end }}
{{- end }}
