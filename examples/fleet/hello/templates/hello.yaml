apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  replicas: 1
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels: {app: hello}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
      - {name: hello, image: "docker.io/library/busybox:1.37", command: [httpd, -f]}
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: hello
spec:
  resourceSelectors:
  - {apiVersion: apps/v1, kind: Deployment, name: hello}
  placement:
    clusterAffinity:
      clusterNames: {{ toJson .Values.members }}
