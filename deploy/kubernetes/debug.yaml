# For `kubectl debug --custom`: see docs/containers.md.
securityContext:
  runAsUser: 0
  runAsNonRoot: false
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
    add: [BPF, PERFMON, SYS_PTRACE]
