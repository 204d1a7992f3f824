{{- /* Takes the root, a name, its arguments, and optionally a JWT secret, a namespace and ports by their NodePorts. */ -}}
{{- define "program" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .name }}, namespace: {{ .namespace | default .root.Release.Namespace }}}
spec:
  selector: {matchLabels: {app: {{ .name }}}}
  template:
    metadata: {labels: {app: {{ .name }}}}
    spec:
      terminationGracePeriodSeconds: 0
      tolerations: [{key: node-role.kubernetes.io/master, operator: Exists}]
      containers:
      - name: {{ .container | default .name }}
        image: {{ .root.Values.global.hub.registry }}/{{ .root.Values.global.hub.project }}/stand-in:1
        args: {{ toJson .args }}
        readinessProbe: {httpGet: {port: 7777}, periodSeconds: 2, timeoutSeconds: 10}
        {{- if .jwt }}
        env: [{name: JWT_SECRET, value: {{ .jwt }}}]
        volumeMounts: [{name: tls, mountPath: /etc/tls}, {name: kubeconfigs, mountPath: /etc/kubeconfigs}]
      volumes: [{name: tls, secret: {secretName: cube-tls-secret}}, {name: kubeconfigs, secret: {secretName: kubeconfigs}}]
        {{- end }}
{{- with .ports }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ $.name }}}
spec:
  type: NodePort
  selector: {app: {{ $.name }}}
  ports:
  {{- range $nodePort, $port := . }}
  - {name: p{{ $nodePort }}, nodePort: {{ $nodePort }}, port: {{ $port }}}
  {{- end }}
{{- end }}
{{- end }}
