# The backlog comes from the API: Redis holds only a window of it, and not the episodes that are running.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: sluicegate-worker
spec:
  scaleTargetRef: {name: sluicegate-worker}
  minReplicaCount: 1  # workers also advance gates, which the backlog doesn't count
  maxReplicaCount: 20
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - {type: Percent, value: 50, periodSeconds: 120}
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://sluicegate-api.sluicegate.svc:8000/backlog
        valueLocation: episodes
        targetValue: "100"  # a worker's --concurrency
        authMode: bearer
      authenticationRef: {name: sluicegate-backlog}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: sluicegate-backlog
spec:
  secretTargetRef:
    - {parameter: token, name: sluicegate, key: keda-key}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: keda
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sluicegate, app.kubernetes.io/component: api}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: keda}
      ports:
        - port: http
