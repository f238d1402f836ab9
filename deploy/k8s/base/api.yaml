# Probes, migrations, database settings and hardening come from pod.yaml.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sluicegate-api
spec:
  selector:
    matchLabels: &api
      app.kubernetes.io/name: sluicegate
      app.kubernetes.io/component: api
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: *api
    spec:
      terminationGracePeriodSeconds: 30  # the pause below, and requests that are under way
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *api
      containers:
        - name: sluicegate
          image: sluicegate
          args: [api, --host, 0.0.0.0, --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          envFrom:
            - configMapRef: {name: sluicegate-settings}
            - secretRef: {name: sluicegate-webhooks, optional: true}
          env:
            - name: SLUICEGATE_API_KEYS
              valueFrom:
                secretKeyRef: {name: sluicegate, key: api-keys}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 1Gi}
          lifecycle:
            preStop:
              sleep: {seconds: 5}  # keep answering until the Service has stopped sending requests
---
apiVersion: v1
kind: Service
metadata:
  name: sluicegate-api
spec:
  selector:
    app.kubernetes.io/name: sluicegate
    app.kubernetes.io/component: api
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sluicegate-api
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: sluicegate
      app.kubernetes.io/component: api
