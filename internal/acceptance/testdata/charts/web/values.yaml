replicas: 1
image: docker.io/library/busybox:1.37
greeting: hello
password: none
# script takes the place of the server, and hook runs before an install or an upgrade.
script: ""
hook: ""
more: []
