apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}-data
  annotations: {helm.sh/resource-policy: keep}
spec:
  {{- include "backing.claim" . | nindent 2 }}
{{ include "backing.volume" (dict "root" . "claim" (print .Release.Name "-data") "turn" 0) }}
{{- /* Kuboard knows no way to log in to etcd, so the NetworkPolicy is all that guards it. */}}
{{ include "backing.etcd" . }}
