apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: baihu
spec:
  # One owner is one process and one volume. More replicas would be strangers to each other.
  replicas: 1
  serviceName: baihu
  selector:
    matchLabels: { app.kubernetes.io/name: baihu }
  template:
    metadata:
      labels: { app.kubernetes.io/name: baihu }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        # Otherwise every start would open the key and the database to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: baihu
          image: baihu
          args: [daemon, --host, 0.0.0.0, --port, "8080"]
          env:
            - { name: BAIHU_ALLOW_PUBLIC_BIND, value: "true" }
          envFrom:
            - secretRef: { name: baihu, optional: true }
          ports:
            - { name: http, containerPort: 8080 }
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: { cpu: 10m, memory: 48Mi }
            # With the image "tools", raise this above sandbox.max_memory_mb.
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /workspace }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 10Gi }
