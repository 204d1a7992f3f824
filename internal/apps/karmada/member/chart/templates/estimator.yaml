{{- /* In the cluster that the hub runs in: what tells the scheduler and the descheduler which pods fit in the member. */ -}}
{{- if eq .Values.part "estimator" }}
{{- $name := .Values.service }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    current-context: member
    contexts: [{name: member, context: {cluster: member, user: estimator}}]
    clusters:
    - name: member
      cluster:
        server: https://karmada-apiserver.{{ .Release.Namespace }}.svc:5443/apis/cluster.karmada.io/v1alpha1/clusters/{{ .Values.name }}/proxy
        certificate-authority: /pki/client/ca.crt
    users: [{name: estimator, user: {client-certificate: /pki/client/tls.crt, client-key: /pki/client/tls.key}}]
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
spec:
  selector: {app.kubernetes.io/name: {{ $name }}}
  ports: [{port: 10352}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  # While it is down, the scheduler goes by the member's totals.
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: {{ $name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: {{ $name }}}
      annotations: {slipway/certificates: {{ toJson .Values.certificates }}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext: {runAsUser: 65532, runAsGroup: 65532, runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
      {{- template "pull-secrets" . }}
      containers:
      - name: estimator
        image: {{ toJson .Values.image }}
        command:
        - /bin/karmada-scheduler-estimator
        - --kubeconfig=/pki/config/kubeconfig
        - --cluster-name={{ .Values.name }}
        - --grpc-auth-cert-file=/pki/server/tls.crt
        - --grpc-auth-key-file=/pki/server/tls.key
        - --grpc-client-ca-file=/pki/server/ca.crt
        # It listens only once it has read the member.
        readinessProbe:
          tcpSocket: {port: 10352}
          periodSeconds: 2
        securityContext: {allowPrivilegeEscalation: false}
        resources:
          requests: {cpu: 20m, memory: 64Mi}
        volumeMounts:
        - {name: config, mountPath: /pki/config, readOnly: true}
        - {name: server, mountPath: /pki/server, readOnly: true}
        - {name: client, mountPath: /pki/client, readOnly: true}
      volumes:
      - {name: config, configMap: {name: {{ $name }}}}
      - {name: server, secret: {secretName: karmada-scheduler-estimator}}
      - {name: client, secret: {secretName: karmada-scheduler-estimator-client}}
{{- end }}
