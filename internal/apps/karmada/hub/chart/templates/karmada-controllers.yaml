{{- if eq .Values.stage "karmada-controllers" }}
{{- $pki := dict "client" "karmada-kube-controller-manager-client" "config" "" "keys" (list "ca.crt" "ca.key" "sa.key") }}
{{- template "deployment" dict "root" . "name" "karmada-kube-controller-manager" "alone" true }}
      containers:
      {{- template "container" dict "root" . "program" "kube-controller-manager" }}
        command:
        - kube-controller-manager
        - --kubeconfig=/pki/config/kubeconfig
        - --authentication-kubeconfig=/pki/config/kubeconfig
        - --authorization-kubeconfig=/pki/config/kubeconfig
        {{- template "leader-flag" . }}
        # None of the controllers that would make pods of a template.
        - --controllers=bootstrapsigner,clusterrole-aggregation,csrcleaner,csrsigning,garbagecollector,namespace,serviceaccount-token,tokencleaner,ttl-after-finished
        - --cluster-signing-cert-file=/pki/keys/ca.crt
        - --cluster-signing-key-file=/pki/keys/ca.key
        - --root-ca-file=/pki/keys/ca.crt
        - --service-account-private-key-file=/pki/keys/sa.key
        {{- template "readiness" list "HTTPS" 10257 "/healthz" }}
        {{- template "mounts" $pki }}
      {{- template "volumes" $pki }}

{{- range $name, $port := dict "karmada-scheduler" 10351 "karmada-controller-manager" 10357 }}
{{- $pki := dict "client" (print $name "-client") "config" "" }}
{{- $asksEstimators := and $.Values.estimatorPrefix (eq $name "karmada-scheduler") }}
{{- if $asksEstimators }}
{{- $_ := set $pki "estimator" "karmada-estimator-caller" }}
{{- end }}
{{- template "deployment" dict "root" $ "name" $name "alone" true }}
      containers:
      {{- template "container" dict "root" $ "program" $name }}
        command:
        - /bin/{{ $name }}
        - --kubeconfig=/pki/config/kubeconfig
        {{- template "leader-flag" $ }}
        {{- if $asksEstimators }}
        # Without them, it would put the replicas that the descheduler takes away back in the same member.
        - --enable-scheduler-estimator
        {{- template "estimator-flags" $ }}
        {{- end }}
        {{- template "readiness" list "HTTP" $port "/healthz" }}
        {{- template "mounts" $pki }}
      {{- template "volumes" $pki }}
{{- end }}

{{- $pki = dict "server" "karmada-webhook" "client" "karmada-webhook-client" "config" "" }}
{{- template "service" dict "name" "karmada-webhook" "port" 443 "target" 8443 }}
{{- template "deployment" dict "root" . "name" "karmada-webhook" }}
      containers:
      {{- template "container" dict "root" . "program" "karmada-webhook" }}
        command: [/bin/karmada-webhook, --kubeconfig=/pki/config/kubeconfig, --secure-port=8443, --cert-dir=/pki/server]
        {{- template "readiness" list "HTTPS" 8443 "/readyz" }}
        {{- template "mounts" $pki }}
      {{- template "volumes" $pki }}
{{- end }}
