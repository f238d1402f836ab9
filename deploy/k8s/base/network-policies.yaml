apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-by-default
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: callers
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sluicegate, app.kubernetes.io/component: api}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {sluicegate/caller: "true"}
      ports:
        - port: http
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: monitoring
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sluicegate}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {sluicegate/monitoring: "true"}
      ports:
        - port: http
---
# The database, models and webhook receivers can be anywhere. Narrow this to where yours are.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: outbound
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: sluicegate}
  policyTypes: [Egress]
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - to:
        - namespaceSelector: {}
        # Not the link-local range, where clouds serve a node's credentials.
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
