{{- /* In the member: how Karmada and its proxy log in. karmada-agent looks for these same names. */ -}}
{{- if eq .Values.part "accounts" }}
{{- $account := print "karmada-" .Values.name }}
{{- template "namespace" "karmada-cluster" }}
{{- template "account" dict "namespace" "karmada-cluster" "name" "karmada-impersonator" "notes" (dict "slipway/member" .Values.membership) }}
{{- template "account" dict "namespace" "karmada-cluster" "name" $account }}
{{- template "role" dict "name" (print "karmada-controller-manager:" $account) "subject" (dict "kind" "ServiceAccount" "namespace" "karmada-cluster" "name" $account) }}
- {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
- {nonResourceURLs: ["*"], verbs: [get]}
{{- template "role" dict "name" "slipway:karmada-probe" "subject" (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "User" "name" .Values.prober) }}
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
{{- if .Values.with.estimator }}
{{- template "role" dict "name" "slipway:karmada-estimator" "subject" (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "User" "name" "karmada-scheduler-estimator") }}
- {apiGroups: [""], resources: [nodes, pods, resourcequotas], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [deployments, replicasets], verbs: [get, list, watch]}
{{- end }}
{{- with .Values.adminGroup }}
{{- template "role" dict "name" "slipway:karmada-admins" "subject" (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" .) }}
- {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
- {nonResourceURLs: ["*"], verbs: [get]}
{{- end }}
{{- end }}
