apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: baihu
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: baihu }
  policyTypes: [Ingress, Egress]
  ingress:
    # Probes and kubectl port-forward need no rule.
    - from:
        - podSelector:
            matchLabels: { baihu-client: "true" }
      ports:
        - { port: 8080, protocol: TCP }
  egress:
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
      ports:
        - { port: 53, protocol: UDP }
        - { port: 53, protocol: TCP }
    # The web, but neither the cluster nor the cloud's metadata. A model server of your own needs a rule.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 168.63.129.16/32, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: 2000::/3
      ports:
        - { port: 80, protocol: TCP }
        - { port: 443, protocol: TCP }
