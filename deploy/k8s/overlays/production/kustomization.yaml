# Needs KEDA, a metrics server, your own PostgreSQL and Redis, and the Secrets in docs/reference/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: sluicegate

resources:
  - ../../base
  - api-autoscaling.yaml
  - worker-autoscaling.yaml

images:
  - name: sluicegate
    newName: registry.example.com/sluicegate
    newTag: 0.3.0

configMapGenerator:
  - name: sluicegate-settings
    behavior: merge
    envs: [settings.env]
  - name: sluicegate-config
    behavior: replace
    files: [config.yaml]

# KEDA asks from its own namespace, so its URL has to follow `namespace` above.
replacements:
  - source: {kind: Service, name: sluicegate-api, fieldPath: metadata.namespace}
    targets:
      - select: {kind: ScaledObject}
        fieldPaths: [spec.triggers.0.metadata.url]
        options: {delimiter: ".", index: 1}
