# Everything in one namespace, with no add-ons. Its secrets are public, so it is only for trying things.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: sluicegate-trial

resources:
  - ../../base
  - postgres.yaml
  - redis.yaml
  - jaeger.yaml
  - network-policy.yaml

images:
  - name: sluicegate
    newTag: 0.3.0

configMapGenerator:
  - name: sluicegate-settings
    behavior: merge
    literals:
      - OTEL_EXPORTER_OTLP_ENDPOINT=http://jaeger:4318
      - SLUICEGATE_JAEGER_URL=http://127.0.0.1:16686

secretGenerator:
  - name: sluicegate
    literals:
      - api-keys=trial:write:trial-key-that-is-not-a-secret
      - database-password=trial
      - database-url=postgresql://sluicegate:trial@postgres/sluicegate
      - redis-url=redis://redis:6379/0
