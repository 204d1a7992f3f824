{{- if eq .Values.stage "karmada-aggregated-apiserver" }}
{{- $name := .Values.stage }}
{{- $pki := dict "server" $name "etcd" (print $name "-etcd-client") "client" (print $name "-client") "config" "" }}
{{- template "service" dict "name" $name "port" 443 "target" 7443 }}
{{- if .Values.nodePort }}
{{- template "service" dict "name" "karmada-tunnel" "app" $name "port" 8091 "target" 8091 }}
{{- if .Values.relay }}
{{- template "service" dict "name" "karmada-relay" "app" $name "port" 8089 "target" 8089 }}
{{- end }}
---
# proxy-server's own TCP front end wants a client certificate, which Karmada never sends. So it listens on a socket, behind this relay.
apiVersion: v1
kind: ConfigMap
metadata:
  name: karmada-relay
data:
  haproxy.cfg: |
    global
      maxconn 4000
      nbthread 1
      {{- if .Values.relay }}
      ssl-load-extra-del-ext
      {{- end }}
    listen tunnel
      mode tcp
      bind 127.0.0.1:8088
      {{- if .Values.relay }}
      bind :8089 ssl crt /pki/tunnel/tls.crt ca-file /pki/tunnel/ca.crt verify required
      tcp-request session reject if { ssl_fc } !{ ssl_c_s_dn(cn) -m str slipway:relay }
      {{- end }}
      timeout connect 5s
      timeout client 24h
      timeout server 24h
      server proxy-server unix@/run/tunnel/socket
{{- end }}
{{- template "deployment" dict "root" . "name" $name "etcd" true }}
      containers:
      {{- template "container" dict "root" . "program" $name }}
        command:
        - /bin/karmada-aggregated-apiserver
        - --secure-port=7443
        - --tls-cert-file=/pki/server/tls.crt
        - --tls-private-key-file=/pki/server/tls.key
        {{- template "etcd-flags" . }}
        - --kubeconfig=/pki/config/kubeconfig
        - --authentication-kubeconfig=/pki/config/kubeconfig
        - --authorization-kubeconfig=/pki/config/kubeconfig
        {{- template "readiness" list "HTTPS" 7443 "/readyz" }}
        {{- template "mounts" $pki }}
      {{- if .Values.nodePort }}
      {{- template "container" dict "root" . "program" "proxy-server" }}
        args:
        - --mode=http-connect
        - --proxy-strategies=destHost
        - --uds-name=/run/tunnel/socket
        - --server-port=0
        - --agent-port=8091
        - --cluster-cert=/pki/tunnel/tls.crt
        - --cluster-key=/pki/tunnel/tls.key
        # It trusts only its own certificate, which the gate holds too, so no agent can go round the gate.
        - --cluster-ca-cert=/pki/tunnel/tls.crt
        - --keepalive-time=30s
        {{- with .Values.replicas }}
        # Each replica has its own proxy-server. An agent goes on connecting until it has found this many.
        - --server-count={{ int . }}
        {{- end }}
        {{- template "readiness" list "HTTP" 8092 "/healthz" }}
        {{- template "mounts" dict "tunnel" "" }}
        - {name: socket, mountPath: /run/tunnel}
      {{- template "container" dict "root" . "program" "haproxy" }}
        command: [haproxy, -db, -f, /etc/relay/haproxy.cfg]
        volumeMounts:
        - {name: relay, mountPath: /etc/relay}
        - {name: socket, mountPath: /run/tunnel}
        {{- if .Values.relay }}
        - {name: tunnel, mountPath: /pki/tunnel, readOnly: true}
        {{- end }}
      {{- template "volumes" merge (dict "tunnel" "karmada-proxy-server") $pki }}
      - {name: relay, configMap: {name: karmada-relay}}
      - {name: socket, emptyDir: {}}
      {{- else }}
      {{- template "volumes" $pki }}
      {{- end }}
{{- end }}
