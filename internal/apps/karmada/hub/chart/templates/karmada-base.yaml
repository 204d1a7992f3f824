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
---
apiVersion: v1
kind: Service
metadata:
  name: karmada-aggregated-apiserver
spec:
  type: ExternalName
  externalName: karmada-aggregated-apiserver.{{ .Values.hostNamespace }}.svc
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.cluster.karmada.io
spec:
  group: cluster.karmada.io
  version: v1alpha1
  groupPriorityMinimum: 2000
  versionPriority: 10
  caBundle: {{ $ca }}
  service: {namespace: karmada-system, name: karmada-aggregated-apiserver}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway:admins
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ toJson .Values.adminGroup }}}
---
# A member lets the proxy act only for the users and groups that a binding names. So a kubeconfig's default user needs one too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway:proxy
rules:
- {apiGroups: [cluster.karmada.io], resources: [clusters/proxy], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway:proxy
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slipway:proxy}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: admin}
{{- end }}
