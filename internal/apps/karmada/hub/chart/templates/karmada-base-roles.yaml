{{- /* karmada-view and karmada-edit add Karmada's namespaced kinds to the built-in roles view, edit and admin. */ -}}
{{- if eq .Values.stage "karmada-base" }}
{{- $withStatus := dict
  "autoscaling.karmada.io" (list "cronfederatedhpas" "federatedhpas")
  "multicluster.x-k8s.io" (list "serviceexports" "serviceimports")
  "networking.karmada.io" (list "multiclusteringresses" "multiclusterservices")
  "work.karmada.io" (list "resourcebindings" "works") }}
{{- range $role, $verbs := dict "view" (list "get" "list" "watch") "edit" (list "create" "update" "patch" "delete" "deletecollection") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: karmada-{{ $role }}
  labels: {rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"}
rules:
- {apiGroups: [policy.karmada.io], resources: [overridepolicies, propagationpolicies], verbs: {{ toJson $verbs }}}
{{- range $group, $plurals := $withStatus }}
{{- range $plurals }}
- {apiGroups: [{{ $group }}], resources: [{{ . }}, {{ . }}/status], verbs: {{ toJson $verbs }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
