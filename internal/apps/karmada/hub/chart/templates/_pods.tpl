{{- /* Takes the root, a name, and optionally etcd (a client of it) and alone (never two at once). It ends in the pod's spec. */ -}}
{{- define "deployment" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .name }}
spec:
  replicas: 1
  {{- if .alone }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {app.kubernetes.io/name: {{ .name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ .name }}{{ if .etcd }}, slipway/etcd-client: karmada-etcd{{ end }}}
      annotations: {slipway/certificates: {{ .root.Values.certificates | toJson }}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext: {runAsUser: 65532, runAsGroup: 65532, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      {{- include "backing.tolerations" .root | nindent 6 }}
{{- end }}

{{- /* Takes the root and a program. */ -}}
{{- define "container" }}
      - name: {{ .program }}
        image: {{ index .root.Values.images .program | toJson }}
        securityContext: {allowPrivilegeEscalation: false}
        resources:
          requests: {cpu: 20m, memory: 64Mi}
{{- end }}

{{- /* Takes a scheme, a port and a path. */ -}}
{{- define "readiness" }}
        readinessProbe:
          httpGet: {scheme: {{ index . 0 }}, port: {{ index . 1 }}, path: {{ index . 2 }}}
          periodSeconds: 2
          timeoutSeconds: 10
          failureThreshold: 10
{{- end }}

{{- /* These two take the same dict, from a folder under /pki to the Secret that fills it. */ -}}
{{- define "mounts" }}
        volumeMounts:
        {{- range $folder, $secret := . }}
        - {name: {{ $folder }}, mountPath: /pki/{{ $folder }}, readOnly: true}
        {{- end }}
{{- end }}

{{- define "volumes" }}
      volumes:
      {{- range $folder, $secret := . }}
      - name: {{ $folder }}
        {{- if eq $folder "config" }}
        configMap: {name: karmada-config}
        {{- else if kindIs "slice" $secret }}
        secret:
          secretName: karmada-authorities
          items:
          {{- range $secret }}
          - {key: {{ . }}, path: {{ . }}}
          {{- end }}
        {{- else }}
        secret: {secretName: {{ $secret }}}
        {{- end }}
      {{- end }}
{{- end }}

{{- /* Takes a name, a port and its target, and optionally the app behind it and a NodePort. */ -}}
{{- define "service" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
spec:
  type: {{ ternary "ClusterIP" "NodePort" (empty .nodePort) }}
  selector: {app.kubernetes.io/name: {{ .app | default .name }}}
  ports:
  - {port: {{ .port }}, targetPort: {{ .target }}{{ with .nodePort }}, nodePort: {{ int . }}{{ end }}}
{{- end }}

{{- define "etcd-flags" }}
        - --etcd-servers={{ include "backing.endpoints" . }}
        - --etcd-cafile=/pki/etcd/ca.crt
        - --etcd-certfile=/pki/etcd/tls.crt
        - --etcd-keyfile=/pki/etcd/tls.key
{{- end }}
