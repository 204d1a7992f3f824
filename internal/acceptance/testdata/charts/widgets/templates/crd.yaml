apiVersion: apiextensions.k8s.io/{{ ternary "v1beta1" "v1" .Values.oldAPI }}
kind: CustomResourceDefinition
metadata: {name: widgets.test.slipway.example}
spec:
  group: test.slipway.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  {{- if .Values.oldAPI }}
  version: v1
  {{- else }}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  {{- end }}
