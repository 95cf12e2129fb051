# What the coordinator's and the workers' Jobs have in common.
apiVersion: batch/v1
kind: Job
metadata:
  name: every-job
spec:
  # Pre-emption, eviction and a lost node are not failures, however often they happen.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions:
          - type: DisruptionTarget
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: ductus
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          envFrom:
            - secretRef:
                name: ductus-s3
                optional: true
          volumeMounts:
            - { name: scans, mountPath: /scans, readOnly: true }
            - { name: archive, mountPath: /archive }
            - { name: join, mountPath: /join, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: scans
          persistentVolumeClaim: { claimName: ductus-scans, readOnly: true }
        - name: archive
          persistentVolumeClaim: { claimName: ductus-archive }
        - name: join
          secret: { secretName: ductus-join, defaultMode: 0440 }
        - name: tmp
          emptyDir: {}
