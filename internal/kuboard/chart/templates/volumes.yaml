apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}-data
  annotations: {helm.sh/resource-policy: keep}
spec:
  {{- include "claim" . | nindent 2 }}
{{- with .Values.storage.nodes }}
{{- $claims := dict (printf "%s-data" $.Release.Name) (first .) }}
{{- $nodes := . }}
{{- range $i := until (int $.Values.etcd.members) }}
{{- $_ := set $claims (printf "data-%s-etcd-%d" $.Release.Name $i) (index $nodes (mod $i (len $nodes))) }}
{{- end }}
{{- range $claim, $node := $claims }}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: {{ $.Release.Namespace }}.{{ $claim }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  capacity: {storage: {{ $.Values.storage.size | toJson }}}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Retain
  claimRef: {namespace: {{ $.Release.Namespace | toJson }}, name: {{ $claim }}}
  # Unlike a local volume, this makes its own folder.
  hostPath: {path: {{ printf "%s/%s/%s" $.Values.storage.path $.Release.Namespace $claim | toJson }}, type: DirectoryOrCreate}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: kubernetes.io/hostname, operator: In, values: [{{ $node | toJson }}]}
{{- end }}
{{- end }}
