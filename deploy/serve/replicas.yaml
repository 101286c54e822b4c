# The one address that trainers use.
apiVersion: v1
kind: Service
metadata: { name: swemill }
spec:
  selector: { app: swemill-replica }
  ports:
    - { port: 8040 }
---
# Gives each replica a name, by which the others reach its episodes.
apiVersion: v1
kind: Service
metadata: { name: swemill-replica }
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: swemill-replica }
  ports:
    - { port: 8040 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: swemill-replica }
spec:
  serviceName: swemill-replica
  replicas: 2
  podManagementPolicy: Parallel
  selector: { matchLabels: { app: swemill-replica } }
  template:
    metadata: { labels: { app: swemill-replica } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      initContainers:
        - name: import
          image: swemill
          args: [--workspace, /data/workspace, import, /tasks]
          env:
            - { name: SWEMILL_CACHE, value: /data/cache }
          # bubblewrap makes namespaces and mounts /proc, which no lesser setting allows.
          securityContext: { privileged: true }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tasks, mountPath: /tasks, readOnly: true }
      containers:
        - name: serve
          image: swemill
          args:
            - --workspace=/data/workspace
            - serve
            - --listen=0.0.0.0:8040
            - --jobs=4
            - --primary=http://swemill-primary:8040
            - --advertise=http://$(POD).swemill-replica:8040
          env:
            - { name: SWEMILL_CACHE, value: /data/cache }
            - { name: SWEMILL_TOKEN, valueFrom: { secretKeyRef: { name: swemill-token, key: token } } }
            - { name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
          securityContext: { privileged: true }
          ports:
            - { containerPort: 8040 }
          readinessProbe: { httpGet: { path: /health, port: 8040 }, periodSeconds: 2 }
          livenessProbe: { httpGet: { path: /health, port: 8040 }, timeoutSeconds: 10, failureThreshold: 6 }
          resources: { requests: { cpu: "4", memory: 16Gi } }
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - { name: tasks, persistentVolumeClaim: { claimName: swemill-tasks, readOnly: true } }
        - { name: data, emptyDir: {} }
