apiVersion: v1
kind: Secret
metadata: {name: web}
stringData: {password: {{ .Values.password | toJson }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {index.html: {{ .Values.greeting | toJson }}}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
spec:
  selector: {app: web}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
      - name: web
        image: {{ .Values.image }}
        command: [sh, -c]
        args: [{{ .Values.script | default "exec httpd -f -h /www" | toJson }}]
        {{- if .Values.script }}
        workingDir: /tmp
        {{- end }}
        env:
        - name: PASSWORD
          valueFrom:
            secretKeyRef: {name: web, key: password}
        ports: [{containerPort: 80}]
        resources:
          requests: {cpu: 0.001}
        volumeMounts: [{name: pages, mountPath: /www}]
      volumes:
      - name: pages
        configMap: {name: web}
{{- with .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: hook
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: "before-hook-creation,hook-failed"}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: hook, image: {{ $.Values.image }}, command: [sh, -c, {{ toJson . }}]}
{{- end }}
{{- range .Values.more }}
---
{{ toJson . }}
{{- end }}
