# What the API's and the workers' pods have in common, patched into both Deployments.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would add SLUICEGATE_* variables of their own
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        # Pods that start together take turns on a database lock, and all but the first find nothing to do.
        - name: migrate
          image: sluicegate
          args: [migrate]
          env:
            - &database
              name: SLUICEGATE_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: sluicegate, key: database-url}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext: &locked-down
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: sluicegate
          env:
            - *database
            - name: SLUICEGATE_REDIS_URL
              valueFrom:
                secretKeyRef: {name: sluicegate, key: redis-url}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          # A worker's /healthz fails when its poll loop stops turning.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext: *locked-down
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/sluicegate, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
        - name: config
          configMap: {name: sluicegate-config}
