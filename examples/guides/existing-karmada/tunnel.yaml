# proxy-server's own TCP front end wants a client certificate, which Karmada never sends.
# So it listens on a socket, behind a relay.
apiVersion: v1
kind: ConfigMap
metadata: {name: tunnel}
data:
  haproxy.cfg: |
    global
      maxconn 4000
    listen relay
      mode tcp
      bind :8088
      timeout connect 5s
      timeout client 24h
      timeout server 24h
      server proxy-server unix@/run/tunnel/socket
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tunnel}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tunnel}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tunnel}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsUser: 65532, runAsNonRoot: true}
      containers:
      - name: proxy-server
        image: registry.k8s.io/kas-network-proxy/proxy-server:v0.36.0
        args:
        - --mode=http-connect
        - --proxy-strategies=destHost
        - --uds-name=/run/tunnel/socket
        - --server-port=0
        - --cluster-cert=/pki/tls.crt
        - --cluster-key=/pki/tls.key
        - --cluster-ca-cert=/pki/ca.crt
        - --keepalive-time=30s
        readinessProbe:
          httpGet: {port: 8092, path: /healthz}
        volumeMounts:
        - {name: pki, mountPath: /pki}
        - {name: socket, mountPath: /run/tunnel}
      - name: relay
        image: docker.io/library/haproxy:3.2-alpine
        command: [haproxy, -db, -f, /etc/relay/haproxy.cfg]
        volumeMounts:
        - {name: relay, mountPath: /etc/relay}
        - {name: socket, mountPath: /run/tunnel}
      volumes:
      - {name: pki, secret: {secretName: tunnel}}
      - {name: relay, configMap: {name: tunnel}}
      - {name: socket, emptyDir: {}}
---
# For the members' agents, with mutual TLS.
apiVersion: v1
kind: Service
metadata: {name: tunnel}
spec:
  type: NodePort
  selector: {app.kubernetes.io/name: tunnel}
  ports: [{port: 8091, nodePort: 31091}]
---
# For Karmada, with no login.
apiVersion: v1
kind: Service
metadata: {name: tunnel-relay}
spec:
  selector: {app.kubernetes.io/name: tunnel}
  ports: [{port: 8088}]
---
# The operator gives its pods these labels. Karmada's own chart and karmadactl init use the label app.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: tunnel}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: tunnel}
  ingress:
  - ports: [{port: 8091}]
  - ports: [{port: 8088}]
    from:
    - podSelector:
        matchExpressions:
        - key: app.kubernetes.io/name
          operator: In
          values: [karmada-aggregated-apiserver, karmada-search, karmada-metrics-adapter]
