apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - api.yaml
  - worker.yaml
  - network-policies.yaml

labels:
  - pairs: {app.kubernetes.io/name: sluicegate}
    includeTemplates: true

patches:
  - path: pod.yaml
    target: {kind: Deployment}

# A generated name carries a hash of the content, so a change rolls the pods.
configMapGenerator:
  - name: sluicegate-settings
    literals:
      - SLUICEGATE_CONFIG=/etc/sluicegate/config.yaml
      - SLUICEGATE_DRAIN_SECONDS=60
  - name: sluicegate-config
    literals:
      - config.yaml={}
