{{- /* proxy-server accepts every certificate of its CA until that expires. So agents connect to this HAProxy, which also
       turns away the names that were revoked. It is a pod of its own, so that a revocation does not restart Karmada's API. */ -}}
{{- if and (eq .Values.stage "karmada-aggregated-apiserver") .Values.nodePort }}
{{- $name := "karmada-tunnel-gate" }}
{{- $pki := dict "tunnel" "karmada-proxy-server" "revoked" "karmada-tunnel-revoked" }}
{{- template "service" dict "name" "karmada-proxy-server" "app" $name "port" 8091 "target" 8091 "nodePort" .Values.nodePort }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
data:
  haproxy.cfg: |
    global
      maxconn 2000
      nbthread 1
      ssl-load-extra-del-ext
    listen agents
      mode tcp
      bind :8091 ssl crt /pki/tunnel/tls.crt ca-file /pki/tunnel/ca.crt verify required alpn h2
      tcp-request session reject if { ssl_c_s_dn(cn) -m str -f /pki/revoked/names }
      timeout connect 5s
      timeout client 1m
      timeout server 1m
      timeout tunnel 24h
      server proxy-server karmada-tunnel:8091 ssl crt /pki/tunnel/tls.crt ca-file /pki/tunnel/ca.crt verify required verifyhost karmada-proxy-server alpn h2
{{- template "deployment" dict "root" . "name" $name }}
      containers:
      {{- template "container" dict "root" . "program" "haproxy" }}
        command: [haproxy, -db, -f, /etc/gate/haproxy.cfg]
        readinessProbe:
          tcpSocket: {port: 8091}
          periodSeconds: 1
        {{- template "mounts" $pki }}
        - {name: gate, mountPath: /etc/gate}
      {{- template "volumes" $pki }}
      - {name: gate, configMap: {name: {{ $name }}}}
{{- end }}
