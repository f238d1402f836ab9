apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: sluicegate-api
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: sluicegate-api}
  minReplicas: 2
  maxReplicas: 6
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
