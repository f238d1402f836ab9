apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: backing-services
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [postgres, redis, jaeger]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: sluicegate}
      ports:
        - port: 5432
        - port: 6379
        - port: 4318
