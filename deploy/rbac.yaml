# All that the user of `swemill --engine kubernetes` needs, in one namespace. The pods need no rights, and get no token.
#
#   kubectl apply --namespace NAME --filename deploy/
#   kubectl create rolebinding swemill --namespace NAME --role swemill --user USER
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: swemill
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, delete]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, list, delete]
  - apiGroups: [""]
    resources: [pods, events]
    verbs: [list]
