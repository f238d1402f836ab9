# Probes, migrations, database settings and hardening come from pod.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluicegate-worker
spec:
  selector:
    matchLabels: &worker
      app.kubernetes.io/name: sluicegate
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: *worker
    spec:
      terminationGracePeriodSeconds: 80  # SLUICEGATE_DRAIN_SECONDS, and time to hand episodes back
      containers:
        - name: sluicegate
          image: sluicegate
          args: [worker, --concurrency, "100", --host, 0.0.0.0, --port, "9000"]
          ports:
            - {name: http, containerPort: 9000}
          envFrom:
            - configMapRef: {name: sluicegate-settings}
            - secretRef: {name: sluicegate-providers, optional: true}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sluicegate-worker
spec:
  maxUnavailable: 25%
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: sluicegate
      app.kubernetes.io/component: worker
