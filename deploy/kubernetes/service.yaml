apiVersion: v1
kind: Service
metadata:
  name: ductus-coordinator
spec:
  selector:
    app.kubernetes.io/name: ductus
    app.kubernetes.io/component: coordinator
  ports:
    - { name: grpc, port: 7070, targetPort: grpc }
