# Gates each new version of a model server with Argo Rollouts. Apply it in that server's namespace,
# after the steps in docs/reference/deployments.md#rollouts.
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: sluicegate
spec:
  args:
    - {name: sluicegate, value: "http://sluicegate-api.sluicegate:8000"}
    - name: key
      valueFrom:
        secretKeyRef: {name: sluicegate-gate, key: secret}
    - name: deployment
    - name: model
    - name: service
    - name: namespace
    - name: stable-hash
    - name: canary-hash
  metrics:
    - name: verdict
      # Any other answer is inconclusive, and is asked for again. After two hours, the rollout pauses.
      successCondition: result.verdict == "approve"
      failureCondition: result.verdict == "block"
      consecutiveSuccessLimit: 1
      failureLimit: 0
      # Keep it under two minutes, after which the rollout counts as aborted.
      interval: 30s
      inconclusiveLimit: 240
      # Keep it above inconclusiveLimit. Otherwise, running out of measurements could count as a success.
      count: 241
      consecutiveErrorLimit: 10
      provider:
        web:
          method: POST
          url: "{{args.sluicegate}}/deployments/{{args.deployment}}/gates"
          timeoutSeconds: 30
          headers:
            - {key: Authorization, value: "Bearer {{args.key}}"}
            # The first request starts the gate, and the others read it.
            - key: Idempotency-Key
              value: "{{args.namespace}}/{{args.service}}/{{args.stable-hash}}/{{args.canary-hash}}"
          jsonBody:
            candidate:
              model: "{{args.model}}"
              base_url: "http://{{args.service}}.{{args.namespace}}:8000/v1"
            # If other pods take the Service, or the requests stop, the gate starts over when these come back.
            canary: "{{args.namespace}}/{{args.service}}"
            version: "{{args.canary-hash}}"
            labels:
              rollout: "{{args.canary-hash}}"
          jsonPath: "{$}"
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: model
spec:
  replicas: 4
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
  strategy:
    canary:
      # Users call the stable Service, so only the gate reaches the canary until it is approved.
      stableService: model
      canaryService: model-canary
      steps:
        - setWeight: 25
        - analysis:
            templates:
              - templateName: sluicegate
            args:
              - {name: deployment, value: prod}
              - {name: model, value: step-900}
              - {name: service, value: model-canary}
              - name: namespace
                valueFrom:
                  fieldRef: {fieldPath: metadata.namespace}
              - name: stable-hash
                valueFrom: {podTemplateHashValue: Stable}
              - name: canary-hash
                valueFrom: {podTemplateHashValue: Latest}
---
apiVersion: v1
kind: Service
metadata:
  name: model
spec:
  selector: {app: model}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: model-canary
spec:
  selector: {app: model}
  ports:
    - {name: http, port: 8000, targetPort: http}
