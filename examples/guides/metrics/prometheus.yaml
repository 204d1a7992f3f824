scrape_configs:
- job_name: etcd
  static_configs:
  - targets: [10.77.0.11:2381, 10.77.0.12:2381, 10.77.0.13:2381]

- job_name: api-servers-and-kubelets
  scheme: https
  authorization: {credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token}
  tls_config: {ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt}
  static_configs:
  - targets: [10.77.0.11:6443, 10.77.0.11:10250] # And so on, for each host.

- job_name: controller-managers-and-schedulers
  scheme: https
  authorization: {credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token}
  tls_config: {insecure_skip_verify: true} # Each signs its own certificate when it starts.
  static_configs:
  - targets: [10.77.0.11:10257, 10.77.0.11:10259]
