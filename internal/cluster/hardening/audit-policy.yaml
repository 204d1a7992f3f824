# Logs who has changed what, entered a pod, or read a Secret. No request's body is logged.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
# These are written every few seconds, and would push all else out of the log.
- level: None
  resources:
  - {group: "", resources: [events, nodes/status, pods/status]}
  - {group: events.k8s.io}
  - {group: coordination.k8s.io}
  - {group: authentication.k8s.io, resources: [tokenreviews]}
  - {group: authorization.k8s.io}
- level: Metadata
  verbs: [create, update, patch, delete, deletecollection]
- level: Metadata
  resources:
  - {group: "", resources: [pods/exec, pods/attach, pods/portforward, pods/proxy, nodes/proxy, services/proxy]}
- level: None
  userGroups: ["system:nodes"]
- level: None
  users: ["system:apiserver", "system:kube-controller-manager"]
- level: Metadata
  resources:
  - {group: "", resources: [secrets]}
