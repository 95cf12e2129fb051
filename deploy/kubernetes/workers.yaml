apiVersion: batch/v1
kind: Job
metadata:
  name: ductus-workers
spec:
  # With no `completions`, workers are replaced until one of them sees the job end.
  parallelism: 4
  backoffLimit: 20
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
    spec:
      containers:
        - name: ductus
          image: ductus
          args:
            - worker
            - --coordinator=ductus-coordinator:7070
            - --join-file=/join/join.json
            - --threads=$(THREADS)
          env:
            - name: THREADS
              valueFrom:
                resourceFieldRef: { resource: requests.cpu }
          # A worker plans for 1 GiB a thread.
          resources:
            requests: { cpu: "4", memory: 6Gi }
            limits: { memory: 6Gi }
      volumes:
        # The coordinator's private key stays out of the workers' pods.
        - name: join
          secret:
            items: [{ key: join.json, path: join.json }]
