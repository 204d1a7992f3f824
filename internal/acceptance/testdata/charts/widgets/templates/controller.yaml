apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: widgets}
rules:
- {apiGroups: [test.slipway.example], resources: [widgets, widgets/status], verbs: [list, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: widgets}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: widgets}
subjects:
- {kind: ServiceAccount, namespace: {{ .Release.Namespace }}, name: default}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels: {app: controller}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
      - name: controller
        image: registry.lab.test/widgets:1
        {{- if .Values.webhookAfter }}
        args: [-webhook-after={{ .Values.webhookAfter }}]
        volumeMounts: [{name: tls, mountPath: /tls}]
      volumes:
      - name: tls
        secret: {secretName: webhook}
        {{- end }}
---
apiVersion: test.slipway.example/v1
kind: Widget
metadata: {name: first}
spec: {size: 1}
