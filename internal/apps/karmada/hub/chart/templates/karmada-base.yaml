{{- if eq .Values.stage "karmada-base" }}
{{- $webhook := printf "https://karmada-webhook.%s.svc:443" .Values.hostNamespace }}
{{- $ca := b64enc .Values.ca }}
{{- range .Files.Get "definitions.json" | mustFromJson }}
{{- if gt (len .spec.versions) 1 }}
{{- $config := dict "url" (print $webhook "/convert") "caBundle" $ca }}
{{- $_ := set .spec "conversion" (dict "strategy" "Webhook" "webhook" (dict "clientConfig" $config "conversionReviewVersions" (list "v1"))) }}
{{- end }}
---
{{ toYaml . }}
{{- end }}

{{- range $verb, $kind := dict "mutate" "Mutating" "validate" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: karmada-webhook
webhooks:
{{- range $name, $hook := $.Files.Get "webhooks.yaml" | fromYaml }}
{{- with index $hook $verb }}
- name: {{ $name }}.karmada.io
  clientConfig: {url: "{{ $webhook }}/{{ $verb }}-{{ $name }}", caBundle: {{ $ca }}}
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  {{- if $hook.label }}
  objectSelector: {matchExpressions: [{key: {{ $hook.label }}, operator: Exists}]}
  rules: [{operations: {{ toJson . }}, apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], scope: "*"}]
  {{- else }}
  rules: [{operations: {{ toJson . }}, apiGroups: [{{ $hook.group }}.karmada.io], apiVersions: ["*"], resources: [{{ $hook.plural }}], scope: "*"}]
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- template "api-services" dict "root" . "name" "karmada-aggregated-apiserver" "apis" (list "v1alpha1.cluster.karmada.io") }}
{{- template "binding" list "slipway:admins" "cluster-admin" "Group" .Values.adminGroup }}
---
# A member lets the proxy act only for the users and groups that a binding names. So a kubeconfig's default user needs one too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:proxy
rules:
- {apiGroups: [cluster.karmada.io], resources: [clusters/proxy], verbs: [get]}
{{- template "binding" list "slipway:proxy" "slipway:proxy" "User" "admin" }}
{{- end }}
