# An application that knows nothing of pyebpf, but for the label.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: example
  labels:
    pyebpf: sidecar
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: example
  template:
    metadata:
      labels:
        app.kubernetes.io/name: example
    spec:
      containers:
        - name: app
          image: python:3.13-slim
          command:
            - python3
            - -c
            - |
              def fibonacci(n):
                  return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
              while True:
                  fibonacci(25)
          resources:
            limits:
              cpu: 250m
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
