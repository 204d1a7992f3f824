{{- /* Takes a name and an image. It ends in the container's fields. */ -}}
{{- define "step" }}
          - name: {{ index . 0 }}
            image: {{ index . 1 | toJson }}
            # Only root can read the snapshots.
            securityContext: {runAsUser: 0, allowPrivilegeEscalation: false}
            resources:
              requests: {cpu: 20m, memory: 32Mi}
            volumeMounts:
            - {name: backups, mountPath: /backups}
            - {name: draft, mountPath: /draft}
            - {name: scripts, mountPath: /scripts}
{{- end }}

{{- $backup := .Values.backup }}
{{- $etcd := .Values.etcd }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  store.sh: {{ .Files.Get "scripts/store.sh" | replace "\r" "" | toJson }}
  prune.sh: {{ .Files.Get "scripts/prune.sh" | replace "\r" "" | toJson }}
  after.sh: {{ toJson $backup.afterCommand }}

{{- range $i := until (int $etcd.members) }}
{{- $name := printf "%s-%d" $.Release.Name $i }}
{{- $member := include "backing.member" (dict "pod" (printf "%s-%d" $etcd.name $i) "root" $) }}
{{ include "backing.volume" (dict "root" $ "claim" $name "turn" $i) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  {{- include "backing.claim" $ | nindent 2 }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $name }}
spec:
  schedule: "@every {{ $backup.interval }}"
  suspend: false
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    metadata:
      labels: {slipway/backup: {{ $name }}, slipway/settings: {{ toJson $.Values.digest }}}
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 3600
      template:
        metadata:
          labels: {slipway/backup: {{ $name }}, slipway/etcd-client: {{ $etcd.name }}}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          {{- include "backing.tolerations" $ | nindent 10 }}
          {{- include "backing.pull-secrets" $ | nindent 10 }}
          # etcd's image has no shell, so each step is a container. Drift names the one that has failed.
          initContainers:
          {{- template "step" list "save" $etcd.image }}
            {{- if $backup.certificate }}
            - {name: pki, mountPath: /pki}
            {{- end }}
            command:
            - etcdctl
            - --dial-timeout=1m
            - --command-timeout=30m
            {{- if $backup.certificate }}
            - --endpoints=https://{{ $member }}:2379
            - --cacert=/pki/ca.crt
            - --cert=/pki/tls.crt
            - --key=/pki/tls.key
            {{- else }}
            - --endpoints=http://{{ $member }}:2379
            {{- end }}
            - snapshot
            - save
            - /draft/snapshot.db
          {{- template "step" list "verify" $etcd.image }}
            command: [etcdutl, snapshot, status, /draft/snapshot.db]
          {{- template "step" list "store" $backup.shellImage }}
            command: [sh, -eu, /scripts/store.sh]
            env:
            - {name: KEEP, value: "{{ int $backup.keep }}"}
            - {name: MARKER, value: {{ toJson $backup.marker }}}
          {{- if $backup.afterCommand }}
          {{- template "step" list "after-command" ($backup.afterImage | default $backup.shellImage) }}
            command: [sh, -ec, "read -r SNAPSHOT </draft/name; export SNAPSHOT; exec sh -e /scripts/after.sh"]
            {{- with $backup.afterSecret }}
            envFrom:
            - secretRef: {name: {{ toJson . }}}
            {{- end }}
          {{- end }}
          containers:
          {{- template "step" list "prune" $backup.shellImage }}
            command: [sh, -eu, /scripts/prune.sh, "{{ int $backup.keep }}"]
          volumes:
          - {name: backups, persistentVolumeClaim: {claimName: {{ $name }}}}
          - {name: draft, emptyDir: {}}
          - {name: scripts, configMap: {name: {{ $.Release.Name }}}}
          {{- with $backup.certificate }}
          - {name: pki, secret: {secretName: {{ . }}}}
          {{- end }}
{{- end }}
