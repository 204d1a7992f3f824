# A web server on one worker, and a client on the other that calls it through a Service.
apiVersion: v1
kind: Service
metadata: {name: hello}
spec:
  selector: {app: hello}
  ports:
  - {port: 80, targetPort: 8080}
---
apiVersion: v1
kind: Pod
metadata:
  name: server
  labels: {app: hello}
spec:
  nodeName: h4
  terminationGracePeriodSeconds: 1
  containers:
  - name: server
    image: docker.io/library/busybox:1.37
    command: [sh, -ec, 'mkdir -p /www; echo "hello from a pod on h4" >/www/index.html; exec httpd -f -p 8080 -h /www']
---
apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  nodeName: h5
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  containers:
  - name: client
    image: docker.io/library/busybox:1.37
    command: [sh, -c, 'until timeout 2 wget -qO- http://hello 2>/dev/null; do sleep 0.5; done']
