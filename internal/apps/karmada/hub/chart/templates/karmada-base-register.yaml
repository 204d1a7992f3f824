{{- /* What karmadactl register needs. It finds the CA in cluster-info, and trades a bootstrap token for certificates. */ -}}
{{- if eq .Values.stage "karmada-base" }}
{{- $tokens := "system:bootstrappers:karmada:default-cluster-token" }}
{{- $cluster := dict "server" .Values.url "certificate-authority-data" (b64enc .Values.ca) }}
apiVersion: v1
kind: ConfigMap
metadata: {namespace: kube-public, name: cluster-info}
data:
  kubeconfig: {{ dict "apiVersion" "v1" "kind" "Config" "clusters" (list (dict "name" "" "cluster" $cluster)) | toYaml | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: kube-public, name: "slipway:cluster-info"}
rules:
- {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-info], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: kube-public, name: "slipway:cluster-info"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "slipway:cluster-info"}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:anonymous"}
{{- template "binding" list "slipway:register:request" "system:node-bootstrapper" "Group" $tokens }}

{{- /* karmada-controller-manager approves a request whose sender may create the subresource. */}}
{{- range $subresource, $group := dict "clusteragent" $tokens "selfclusteragent" "system:karmada:agents" }}
{{- $name := print "slipway:register:" $subresource }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
rules:
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/{{ $subresource }}], verbs: [create]}
{{- template "binding" list $name $name "Group" $group }}
{{- end }}

{{- /* karmadactl makes the agent's roles as this user, which must hold every right that it grants. */}}
{{- template "binding" list "slipway:register:roles" "cluster-admin" "User" "system:karmada:agent:rbac-generator" }}
{{- end }}
