image: docker.io/cloudnativelabs/kube-router:v2.11.1
# Set this where the control plane has kube_proxy_mode = "none".
serviceProxy: false
serviceCIDR: 10.96.0.0/16
# Each node's HAProxy, since no Service works before kube-router runs. With a control_plane_endpoint, name that.
apiHost: 127.0.0.1
apiPort: 6444
