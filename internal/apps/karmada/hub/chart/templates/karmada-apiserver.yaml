{{- if eq .Values.stage "karmada-apiserver" }}
{{- $pki := dict "server" "karmada-apiserver" "etcd" "karmada-apiserver-etcd-client" "front-proxy" "karmada-front-proxy-client" "keys" (list "sa.key" "sa.pub") }}
# Every program reads this one kubeconfig, and has its own certificate under that path.
apiVersion: v1
kind: ConfigMap
metadata:
  name: karmada-config
data:
  kubeconfig: |
    apiVersion: v1
    kind: Config
    current-context: karmada
    contexts: [{name: karmada, context: {cluster: karmada, user: program}}]
    clusters: [{name: karmada, cluster: {server: "https://karmada-apiserver.{{ .Release.Namespace }}.svc:5443", certificate-authority: /pki/client/ca.crt}}]
    users: [{name: program, user: {client-certificate: /pki/client/tls.crt, client-key: /pki/client/tls.key}}]
{{- template "service" dict "name" "karmada-apiserver" "port" 5443 "target" 5443 "nodePort" .Values.nodePort }}
{{- template "deployment" dict "root" . "name" "karmada-apiserver" "etcd" true }}
      containers:
      {{- template "container" dict "root" . "program" "kube-apiserver" }}
        command:
        - kube-apiserver
        - --secure-port=5443
        - --tls-cert-file=/pki/server/tls.crt
        - --tls-private-key-file=/pki/server/tls.key
        - --client-ca-file=/pki/server/ca.crt
        {{- template "etcd-flags" . }}
        - --authorization-mode=RBAC
        - --enable-bootstrap-token-auth
        # No pod runs here. These would refuse, or hold up, what is meant for members.
        - --allow-privileged
        - --disable-admission-plugins=StorageObjectInUseProtection,ServiceAccount
        - --service-cluster-ip-range=10.96.0.0/12
        - --service-account-issuer=https://karmada-apiserver
        - --service-account-key-file=/pki/keys/sa.pub
        - --service-account-signing-key-file=/pki/keys/sa.key
        - --proxy-client-cert-file=/pki/front-proxy/tls.crt
        - --proxy-client-key-file=/pki/front-proxy/tls.key
        - --requestheader-client-ca-file=/pki/front-proxy/ca.crt
        - --requestheader-allowed-names=karmada-front-proxy-client
        - --requestheader-username-headers=X-Remote-User
        - --requestheader-group-headers=X-Remote-Group
        - --requestheader-extra-headers-prefix=X-Remote-Extra-
        {{- template "readiness" list "HTTPS" 5443 "/readyz" }}
        {{- template "mounts" $pki }}
      {{- template "volumes" $pki }}
{{- end }}
