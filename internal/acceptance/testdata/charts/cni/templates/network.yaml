# A pod network for a cluster of one node.
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: bridge}
spec:
  selector:
    matchLabels: {app: bridge}
  template:
    metadata:
      labels: {app: bridge}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      tolerations: [{operator: Exists}]
      containers:
      - name: bridge
        image: docker.io/library/busybox:1.37
        command: [sh, -ec, 'echo "$NETWORK" >/net.d/.new; mv /net.d/.new /net.d/10-bridge.conflist; exec sleep 1000000']
        env:
        - name: NETWORK
          value: >-
            {"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isDefaultGateway": true,
            "ipam": {"type": "host-local", "subnet": "10.244.0.0/24"}}]}
        volumeMounts: [{name: networks, mountPath: /net.d}]
      volumes:
      - name: networks
        hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}
