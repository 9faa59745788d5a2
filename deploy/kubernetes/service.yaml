apiVersion: v1
kind: Service
metadata:
  name: baihu
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: baihu }
  ports:
    - { name: http, port: 8080, targetPort: http }
