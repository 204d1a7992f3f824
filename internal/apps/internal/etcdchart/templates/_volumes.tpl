{{- define "backing.claim" -}}
accessModes: [ReadWriteOnce]
resources:
  requests: {storage: {{ .Values.storage.size | toJson }}}
{{- if .Values.storage.nodes }}
storageClassName: ""
{{- else if .Values.storage.class }}
storageClassName: {{ .Values.storage.class | toJson }}
{{- end }}
{{- end }}

{{- /* Takes the root, a claim's name, and its turn among the local nodes. */ -}}
{{- define "backing.volume" -}}
{{- $storage := .root.Values.storage }}
{{- $namespace := .root.Release.Namespace }}
{{- if $storage.nodes }}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: {{ $namespace }}.{{ .claim }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  capacity: {storage: {{ $storage.size | toJson }}}
  accessModes: [ReadWriteOnce]
  persistentVolumeReclaimPolicy: Retain
  claimRef: {namespace: {{ $namespace | toJson }}, name: {{ .claim }}}
  # Unlike a local volume, this makes its own folder.
  hostPath: {path: {{ printf "%s/%s/%s" $storage.path $namespace .claim | toJson }}, type: DirectoryOrCreate}
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: kubernetes.io/hostname, operator: In, values: [{{ index $storage.nodes (mod .turn (len $storage.nodes)) | toJson }}]}
{{- end }}
{{- end }}
