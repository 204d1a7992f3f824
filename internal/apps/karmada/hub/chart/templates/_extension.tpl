{{- /* An API server behind Karmada's own, which reads the members. It takes the root, and optionally etcd (it keeps kinds of its own there). */ -}}
{{- define "extension" }}
{{- $name := .root.Values.stage }}
{{- $pki := dict "server" $name "client" (print $name "-client") "config" "" }}
{{- if .etcd }}
{{- $_ := set $pki "etcd" (print $name "-etcd-client") }}
{{- end }}
{{- template "service" dict "name" $name "port" 443 "target" 7443 }}
{{- if .root.Values.relay }}
---
# A tunnel member's proxyURL is 127.0.0.1:8088. In this pod, that leads to the relay of an aggregated API server.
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
    listen tunnel
      mode tcp
      bind 127.0.0.1:8088
      timeout connect 5s
      timeout client 24h
      timeout server 24h
      server relay karmada-relay:8089 ssl crt /pki/tunnel/tls.crt ca-file /pki/tunnel/ca.crt verify required verifyhost karmada-proxy-server
{{- end }}
{{- template "deployment" dict "root" .root "name" $name "etcd" .etcd }}
      containers:
      {{- template "container" dict "root" .root "program" $name }}
        command:
        - /bin/{{ $name }}
        - --secure-port=7443
        - --tls-cert-file=/pki/server/tls.crt
        - --tls-private-key-file=/pki/server/tls.key
        {{- if .etcd }}
        {{- template "etcd-flags" .root }}
        {{- end }}
        - --kubeconfig=/pki/config/kubeconfig
        - --authentication-kubeconfig=/pki/config/kubeconfig
        - --authorization-kubeconfig=/pki/config/kubeconfig
        {{- if .etcd }}
        # It reads its own kinds through Karmada's API, and so through its Service, before /readyz passes.
        readinessProbe:
          tcpSocket: {port: 7443}
          periodSeconds: 2
        {{- else }}
        {{- template "readiness" list "HTTPS" 7443 "/readyz" }}
        {{- end }}
        {{- template "mounts" $pki }}
      {{- if .root.Values.relay }}
      {{- template "container" dict "root" .root "program" "haproxy" }}
        command: [haproxy, -db, -f, /etc/relay/haproxy.cfg]
        {{- template "mounts" dict "tunnel" "" }}
        - {name: relay, mountPath: /etc/relay}
      {{- template "volumes" merge (dict "tunnel" "karmada-relay-client") $pki }}
      - {name: relay, configMap: {name: {{ $name }}}}
      {{- else }}
      {{- template "volumes" $pki }}
      {{- end }}
{{- end }}
