apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kube-router}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kube-router}
    spec:
      serviceAccountName: {{ .Release.Name }}
      priorityClassName: system-node-critical
      # These two let it run on a node that has no pod network, and so is not Ready.
      hostNetwork: true
      tolerations: [{operator: Exists}]
      hostPID: true
      containers:
      - name: kube-router
        image: {{ .Values.image | quote }}
        # containerd sees the configuration only once kube-router has added the node's pod range to it.
        command:
        - /bin/sh
        - -ec
        - |
          echo '{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "kube-bridge",
            "isDefaultGateway": true, "hairpinMode": true, "ipam": {"type": "host-local"}}]}' >/draft/pods.conflist
          (
            until grep -q subnet /draft/pods.conflist; do sleep 0.2; done
            cp /draft/pods.conflist /etc/cni/net.d/.new && mv /etc/cni/net.d/.new /etc/cni/net.d/10-kuberouter.conflist
          ) &
          exec /usr/local/bin/kube-router "$@"
        - kube-router
        args:
        - --run-router=true
        - --run-firewall=true
        - --run-service-proxy={{ .Values.serviceProxy }}
        - --service-cluster-ip-range={{ .Values.serviceCIDR }}
        - --routes-sync-period=20s
        env:
        - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: KUBERNETES_SERVICE_HOST, value: {{ .Values.apiHost | quote }} }
        - {name: KUBERNETES_SERVICE_PORT, value: {{ .Values.apiPort | quote }} }
        - {name: KUBE_ROUTER_CNI_CONF_FILE, value: /draft/pods.conflist}
        securityContext: {privileged: true}
        volumeMounts:
        - {name: draft, mountPath: /draft}
        - {name: networks, mountPath: /etc/cni/net.d}
        - {name: iptables-lock, mountPath: /run/xtables.lock}
      volumes:
      - {name: draft, emptyDir: {}}
      - {name: networks, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
      - {name: iptables-lock, hostPath: {path: /run/xtables.lock, type: FileOrCreate}}
