{{- /* In Karmada: the Cluster, its credentials, and who may act for it. */ -}}
{{- if eq .Values.part "registration" }}
{{- $name := .Values.name }}
{{- $impersonator := print $name "-impersonator" }}
{{- template "namespace" "karmada-cluster" }}
---
apiVersion: v1
kind: Secret
metadata: {namespace: karmada-cluster, name: {{ toJson $name }}}
data: {caBundle: {{ .Values.secret.ca | b64enc | toJson }}, token: {{ .Values.secret.token | b64enc | toJson }}}
---
apiVersion: v1
kind: Secret
metadata: {namespace: karmada-cluster, name: {{ $impersonator }}}
data: {token: {{ .Values.secret.impersonatorToken | b64enc | toJson }}}
{{- template "role" dict "name" (print "slipway:probe:" $name) "subject" (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "User" "name" .Values.prober) }}
- {apiGroups: [cluster.karmada.io], resources: [clusters/proxy], resourceNames: [{{ toJson $name }}], verbs: [get]}
{{- if eq .Values.cluster.syncMode "Pull" }}
{{- $agent := dict "kind" "ServiceAccount" "namespace" "karmada-system" "name" (print "karmada-agent-" $name) }}
{{- $role := print "slipway:agent:" $name }}
{{- template "namespace" "karmada-system" }}
{{- template "namespace" print "karmada-es-" $name }}
{{- template "account" $agent }}
{{- /* Slipway makes the Cluster, so the agent can neither change it nor bring it back. */}}
{{- template "role" dict "name" $role "subject" $agent }}
- {apiGroups: [cluster.karmada.io], resources: [clusters], verbs: [list, watch]}
- {apiGroups: [cluster.karmada.io], resources: [clusters], resourceNames: [{{ toJson $name }}], verbs: [get]}
- {apiGroups: [cluster.karmada.io], resources: [clusters/status], resourceNames: [{{ toJson $name }}], verbs: [update, patch]}
- {apiGroups: [config.karmada.io], resources: [resourceinterpretercustomizations, resourceinterpreterwebhookconfigurations], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [namespaces], resourceNames: [karmada-cluster, karmada-es-{{ $name }}], verbs: [get]}
- {apiGroups: [""], resources: [services], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create, update, patch]}
{{- /* At each start it tries to make its Secrets, and goes on only if they exist already. */}}
{{- template "role" dict "name" $role "namespace" "karmada-cluster" "subject" $agent }}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ toJson $name }}, {{ $impersonator }}], verbs: [get, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ toJson $name }}], verbs: [get, update]}
{{- template "role" dict "name" $role "namespace" (print "karmada-es-" $name) "subject" $agent }}
- {apiGroups: [work.karmada.io], resources: [works], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [work.karmada.io], resources: [works/status], verbs: [update, patch]}
{{- if .Values.electsLeader }}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, get, update]}
{{- end }}
{{- end }}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata: {name: {{ toJson $name }}, labels: {{ toJson .Values.labels }}}
spec:
  secretRef: {namespace: karmada-cluster, name: {{ toJson $name }}}
  impersonatorSecretRef: {namespace: karmada-cluster, name: {{ $impersonator }}}
  {{- toYaml .Values.cluster | nindent 2 }}
{{- end }}
