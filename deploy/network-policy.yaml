# A second wall: swemill itself keeps the code under test on its pod's loopback interface.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: swemill
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: swemill
  policyTypes: [Ingress, Egress]
  egress:
    # The name server, by which the worker finds the store.
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
          podSelector:
            matchLabels:
              k8s-app: kube-dns
      ports:
        - { protocol: UDP, port: 53 }
        - { protocol: TCP, port: 53 }
    # The store: give its pods this label, or add an ipBlock with its addresses. A shared volume needs neither.
    - to:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              swemill/store: "true"
---
# Set-up also clones and installs, from public addresses alone. Add your own mirror or proxy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: swemill-set-up
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: swemill
      swemill/network: set-up
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 168.63.129.16/32, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports:
        - { protocol: TCP, port: 80 }
        - { protocol: TCP, port: 443 }
