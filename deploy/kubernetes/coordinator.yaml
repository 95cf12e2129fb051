apiVersion: batch/v1
kind: Job
metadata:
  name: ductus-coordinator
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        app.kubernetes.io/component: coordinator
    spec:
      containers:
        - name: ductus
          image: ductus
          args:
            - run
            - /scans
            # Not the volume's root, where a file system may keep `lost+found`.
            - --out=/archive/ductus
            - --listen=0.0.0.0:7070
            - --join-file=/join/join.json
            - --local-workers=0
          ports:
            - { name: grpc, containerPort: 7070 }
          resources:
            requests: { cpu: "2", memory: 4Gi }
          # The kubelet's own gRPC probe cannot speak TLS.
          readinessProbe:
            tcpSocket: { port: grpc }
            periodSeconds: 2
          livenessProbe:
            exec:
              command:
                - /usr/bin/ductus
                - status
                - --coordinator=127.0.0.1:7070
                - --join-file=/join/join.json
            periodSeconds: 30
            timeoutSeconds: 15
            failureThreshold: 10
