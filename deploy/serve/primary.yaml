# Stores the attempts of all replicas, on a volume that outlasts it.
apiVersion: v1
kind: Service
metadata: { name: swemill-primary }
spec:
  selector: { app: swemill-primary }
  ports:
    - { port: 8040 }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: swemill-primary }
spec:
  serviceName: swemill-primary
  replicas: 1
  selector: { matchLabels: { app: swemill-primary } }
  template:
    metadata: { labels: { app: swemill-primary } }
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
          env:
            - { name: SWEMILL_CACHE, value: /data/cache }
            - { name: SWEMILL_TOKEN, valueFrom: { secretKeyRef: { name: swemill-token, key: token } } }
          securityContext: { privileged: true }
          ports:
            - { containerPort: 8040 }
          readinessProbe: { httpGet: { path: /health, port: 8040 }, periodSeconds: 2 }
          livenessProbe: { httpGet: { path: /health, port: 8040 }, timeoutSeconds: 10, failureThreshold: 6 }
          resources: { requests: { cpu: "1", memory: 2Gi } }
          volumeMounts:
            - { name: data, mountPath: /data }
      volumes:
        - { name: tasks, persistentVolumeClaim: { claimName: swemill-tasks, readOnly: true } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 100Gi } } }
