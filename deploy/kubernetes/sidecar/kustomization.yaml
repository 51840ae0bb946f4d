# Adds the agent to each Deployment and StatefulSet that has the label pyebpf=sidecar. See ../example.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: pod.yaml
    target:
      kind: Deployment|StatefulSet
      labelSelector: pyebpf=sidecar
  - path: container.yaml
    target:
      kind: Deployment|StatefulSet
      labelSelector: pyebpf=sidecar
