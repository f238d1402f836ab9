# Gates each new version of a model server with Flagger. Apply it in that server's namespace, here `models`,
# after the steps in docs/reference/deployments.md#rollouts.
apiVersion: flagger.app/v1beta1
kind: Canary
metadata:
  name: model
spec:
  provider: kubernetes
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: model}
  service: {port: 8000}
  analysis:
    interval: 30s
    iterations: 1
    threshold: 3
    webhooks:
      # Not confirm-rollout, which is asked before the canary has pods.
      - name: approved
        type: confirm-promotion
        url: http://sluicegate-api.sluicegate:8000/hooks/flagger/approved
        timeout: 30s
        metadata: &rollout
          deployment: prod
          model: step-900
          base_url: http://model-canary.models:8000/v1
          key: the-secret-of-a-gate-key
      - name: blocked
        type: rollback
        url: http://sluicegate-api.sluicegate:8000/hooks/flagger/blocked
        timeout: 30s
        metadata: *rollout
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: model
spec:
  selector:
    matchLabels: {app: model}
  template:
    metadata:
      labels: {app: model}
    spec:
      containers:
        - name: server
          image: registry.example.com/model-server:step-900
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /health, port: http}
