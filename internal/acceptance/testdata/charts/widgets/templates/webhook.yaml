{{- if .Values.webhookAfter }}
{{- $ca := genCA "webhook" 1 }}
{{- $pair := genSignedCert "webhook" nil (list (printf "webhook.%s.svc" .Release.Namespace)) 1 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: webhook}
data: {tls.crt: {{ b64enc $pair.Cert }}, tls.key: {{ b64enc $pair.Key }}}
---
apiVersion: v1
kind: Service
metadata: {name: webhook}
spec:
  selector: {app: controller}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: widgets}
webhooks:
- name: widgets.test.slipway.example
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 2
  clientConfig:
    caBundle: {{ b64enc $ca.Cert }}
    service: {namespace: {{ .Release.Namespace }}, name: webhook}
  rules:
  - {apiGroups: [test.slipway.example], apiVersions: [v1], resources: [widgets], operations: [CREATE]}
---
apiVersion: test.slipway.example/v1
kind: Widget
metadata:
  name: admitted
  annotations: {helm.sh/hook: post-install}
{{- end }}
