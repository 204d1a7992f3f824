{{- /* Inside Karmada: what the options that are on need there. */ -}}
{{- if eq .Values.stage "karmada-options" }}
{{- if .Values.search }}
{{- template "api-services" dict "root" . "name" "karmada-search" "apis" (list "v1alpha1.search.karmada.io") }}
{{- end }}
{{- if .Values.metricsAdapter }}
{{- $apis := list "v1beta1.metrics.k8s.io" "v1beta1.custom.metrics.k8s.io" "v1beta2.custom.metrics.k8s.io" }}
{{- template "api-services" dict "root" . "name" "karmada-metrics-adapter" "apis" $apis }}
{{- end }}
{{- if .Values.descheduler }}
{{- /* An estimator reads its member through the proxy, which works in every mode. */}}
{{- template "binding" list "slipway:estimator" "slipway:proxy" "User" "karmada-scheduler-estimator" }}
{{- end }}
{{- end }}
