{{- if eq .Values.stage "karmada-descheduler" }}
{{- $pki := dict "client" "karmada-descheduler-client" "estimator" "karmada-estimator-caller" "config" "" }}
{{- template "deployment" dict "root" . "name" "karmada-descheduler" "alone" true }}
      containers:
      {{- template "container" dict "root" . "program" "karmada-descheduler" }}
        command:
        - /bin/karmada-descheduler
        - --kubeconfig=/pki/config/kubeconfig
        {{- template "leader-flag" . }}
        {{- template "estimator-flags" . }}
        {{- template "readiness" list "HTTP" 10358 "/healthz" }}
        {{- template "mounts" $pki }}
      {{- template "volumes" $pki }}
{{- end }}
