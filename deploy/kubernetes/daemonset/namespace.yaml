apiVersion: v1
kind: Namespace
metadata:
  name: pyebpf
  labels:
    # The lower levels forbid hostPID and these capabilities.
    pod-security.kubernetes.io/enforce: privileged
